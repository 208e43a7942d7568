#!/bin/bash
# Sets everything up on Debian, then runs the linters and all tests. Arguments go to pytest.
#
# With --quick first, it only installs what has changed since ./setup.sh --tests, and runs some tests
# of each topic. That needs no root.
set -euo pipefail
cd "$(dirname "$0")/.."

# The tests spend much of their time waiting, so several run side by side.
pytest=(build/venv/bin/python -B -m pytest -q -n 3 --dist loadfile)

if [[ ${1-} == --quick ]]; then
    [[ -e build/Makefile && -x ${pytest[0]} ]] || {
        echo "$0: run ./setup.sh --tests first" >&2
        exit 1
    }
    make -s -C build -j "$(nproc)" check
    make -s -C build install >/dev/null
    mapfile -t files < <(grep -v '^#' tests/quick.txt)
    exec "${pytest[@]}" -m quick "${files[@]}" "${@:2}"
fi

./setup.sh --tests

passed=0 failed=0
for linter in clang-format clang-tidy ruff mypy shellcheck; do
    echo "== $linter"
    if tests/support/lint.sh "$linter"; then ((++passed)); else ((++failed)); fi
done

# The private Slurm cluster and the small file systems live in namespaces, which take root.
as_root=()
if ((EUID != 0)); then
    as_root=(sudo)
    # Or the next build could not replace what the tests leave in the checkout.
    trap 'sudo chown -hR --from=root "$EUID:$(id -g)" .' EXIT
fi
echo "== pytest"
status=0
"${as_root[@]}" "${pytest[@]}" "$@" | tee build/pytest.log || status=$?

count() { tail -n 1 build/pytest.log | grep -oE "[0-9]+ $1" | cut -d' ' -f1 || echo 0; }
broken=$(($(count failed) + $(count error)))
((status == 0 || broken > 0)) || broken=1
((failed += broken)) || true
echo "$((passed + $(count passed))) passed, $failed failed, $(count skipped) skipped"
((failed == 0))
