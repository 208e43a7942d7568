#!/bin/bash
# Follows the README as a new user would: in a minimal Debian that debootstrap makes, with only git
# and sudo added, and in a clone of HEAD. It needs root, debootstrap and about 8 GB.
#
#   tests/fresh-debian.sh                   the README's two commands
#   tests/fresh-debian.sh 'COMMAND'...      these in their place
#
# The root gets this machine's Debian mirror, pip settings and certificates. It is removed if all
# commands pass. SP_TEST_ROOT names a root to keep, or to go on in.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
release=bookworm

fail() {
    echo "$0: $1" >&2
    exit 1
}

debian_mirror() {
    # shellcheck disable=SC2016 # apt fills it in
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

make_root() {
    local mirror
    mirror=$(debian_mirror)
    echo "== Making a minimal Debian in $root"
    debootstrap --variant=minbase --include=ca-certificates,git,sudo "$release" "$root" \
        ${mirror:+"$mirror"} >"$root.log" 2>&1 || fail "debootstrap failed; see $root.log"
    rm "$root.log"
    chmod 755 "$root"

    cp -L /etc/hosts /etc/resolv.conf "$root/etc"
    cp -L /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs"
    cp -L /etc/ssl/certs/ca-certificates.crt "$root/usr/local/share/ca-certificates/host.crt"
    apt-config dump | grep -E '^Acquire::(https?::Proxy|Check-)' >"$root/etc/apt/apt.conf.d/99host" || true
    [[ ! -e /etc/pip.conf ]] || cp -L /etc/pip.conf "$root/etc"
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/no-sync"
    # The packages' daemons would share this machine's network.
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"

    chroot "$root" useradd --create-home --shell /bin/bash newcomer
    echo 'newcomer ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/newcomer"
}

# Its mounts and processes end with the command. The tests make namespaces, which chroot forbids.
as_newcomer() {
    # shellcheck disable=SC2016 # the inner shell expands them
    unshare --mount --pid --fork --kill-child bash -ec '
        mount --bind "$1" "$1" && cd "$1"
        mount -t proc proc proc && mount --rbind /sys sys && mount --rbind /dev dev
        mount -t tmpfs tmpfs dev/shm
        pivot_root . mnt && hash -r && umount --lazy /mnt
        runuser --login newcomer --whitelist-environment PIP_INDEX_URL --command "$2"
        exit' bash "$root" "$1"
}

((EUID == 0)) || fail "this needs root"
command -v debootstrap >/dev/null || fail "this needs the package debootstrap"
if (($# == 0)); then
    set -- examples/quickstart.sh tests/run.sh
    for command; do
        grep -qxF "$command" "$checkout/README.md" || fail "the README no longer says $command"
    done
fi

root=$(realpath -m "${SP_TEST_ROOT:-$(mktemp -d /var/tmp/fresh-debian.XXXXXX)}")
[[ -e $root/etc/sudoers.d/newcomer || -z $(ls -A "$root" 2>/dev/null) ]] ||
    fail "$root is neither empty nor a root that this script made"
[[ -e $root/etc/sudoers.d/newcomer ]] || make_root

git -C "$checkout" bundle create --quiet "$root/tmp/checkout.bundle" HEAD
as_newcomer 'git init -q -b main scope-profiler && git -C scope-profiler pull -q /tmp/checkout.bundle HEAD'
for command; do
    echo "== newcomer\$ $command"
    as_newcomer "cd scope-profiler && $command" || fail "'$command' failed; the root is in $root"
done
[[ -n ${SP_TEST_ROOT-} ]] || rm -rf --one-file-system "$root"
echo "== All commands passed"
