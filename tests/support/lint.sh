#!/bin/bash
# Runs one linter on all the code that it applies to. Needs ./setup.sh --tests.
set -euo pipefail
cd "$(dirname "$0")/../.."

sources() { find runtime mpi counters slurm python examples tests "$@" -type f -print0; }

tidy() {
    local flags=(-std=c11 -include build/config.h -I. -Iruntime -Ibuild -fopenmp)
    # A third of the analyzer's usual budget for each function, which keeps CI within its time.
    flags+=(-Xclang -analyzer-config -Xclang max-nodes=75000)
    local flag includes
    includes="$(pkg-config --cflags hdf5-mpi ompi-c hwloc) $(/usr/bin/python3-config --includes)"
    includes+=" -I$(echo build/venv/lib/python3*/site-packages/nvidia/cu13/include)"
    for flag in $includes; do flags+=("${flag/#-I/-isystem}"); done
    for flag in BIN_TO_LIB LIB_TO_BIN LIB_TO_DATA PACKAGE_TO_BIN; do flags+=("-DSP_$flag=\"..\""); done
    sources -name '*.c' | xargs -0 -P "$(nproc)" -I FILE clang-tidy --quiet FILE -- "${flags[@]}" 2>&1 |
        sed '/ warnings\? generated\.$/d'
}

case $1 in
    clang-format) sources \( -name '*.[ch]' -o -name '*.[ch]pp' \) | xargs -0 clang-format --dry-run --Werror ;;
    clang-tidy) tidy ;;
    ruff) build/venv/bin/ruff check --no-cache && build/venv/bin/ruff format --no-cache --check ;;
    mypy) build/venv/bin/mypy --cache-dir build/mypy ;;
    shellcheck)
        sources \( -name '*.sh' -o -name '*.bash' -o -name '*.sbatch' \) |
            xargs -0 shellcheck --source-path=SCRIPTDIR ./*.sh .ci/run
        ;;
    *)
        echo "$0: unknown linter '$1'" >&2
        exit 2
        ;;
esac
