"""What pip calls to build the package (PEP 517). It runs autotools, and needs no Python package.

A wheel holds what `make install` installs, and pip unpacks that into the environment's prefix.
"""

from __future__ import annotations

import base64
import configparser
import csv
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

Settings = dict[str, str | list[str]]

_HERE = Path(__file__).resolve().parent
_SOURCE = _HERE.parents[1]
_VERSION = re.findall(r"AC_INIT\(.*?, \[(.*?)\]", (_SOURCE / "configure.ac").read_text())[0]
_STEM = f"scope_profiler-{_VERSION}"
_PREFIX = "/usr/local"  # only a default: an installation finds its parts by relative paths
_PACKAGES = "lib/scope-profiler/python"
_SETTINGS = ("configure", "reader-only")
_ADVICE = """\
To record profiles, scope-profiler needs a C compiler, make, pkg-config, HDF5 and hwloc, and from
git also autoconf, automake and libtool. Give options with: --config-settings configure='...'
To only read profiles, it needs none of them. Add: --config-settings reader-only=yes"""


def build_wheel(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    settings = _checked(config_settings)
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "wheel")
        if settings["reader-only"] == "yes" or sys.platform != "linux":
            _copy(_SOURCE / "python/scope_profiler", tree / "scope_profiler")
            return _write_wheel(tree, "py3-none-any", wheel_directory)
        build = _configure(Path(scratch), settings["configure"])
        # A login node has many CPUs, and many users.
        _run(build, "make", f"-j{min(len(os.sched_getaffinity(0)), 8)}")
        _run(build, "make", "install", f"DESTDIR={scratch}/staged")
        _lay_out(Path(f"{scratch}/staged{_PREFIX}"), tree)
        return _write_wheel(tree, _tag(), wheel_directory)


def build_sdist(sdist_directory: str, config_settings: Settings | None = None) -> str:
    """The tarball of `make dist`, under the name that Python's tools expect."""
    with tempfile.TemporaryDirectory() as scratch:
        build = _configure(Path(scratch), _checked(config_settings)["configure"])
        _run(build, "make", "dist", f"distdir={_STEM}")
        shutil.copy(build / f"{_STEM}.tar.gz", sdist_directory)
    return f"{_STEM}.tar.gz"


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Settings | None = None
) -> str:
    """Lets pip look for the dependencies before anything is compiled."""
    folder = Path(metadata_directory, f"{_STEM}.dist-info")
    folder.mkdir()
    core = (_HERE / "METADATA.in").read_text().replace("@VERSION@", _VERSION)
    (folder / "METADATA").write_text(core)
    shutil.copy(_HERE / "entry_points.txt", folder)
    return folder.name


def _checked(given: Settings | None) -> dict[str, str]:
    settings = {"configure": "", "reader-only": "no"}
    for name, value in (given or {}).items():
        if name not in _SETTINGS:
            sys.exit(f"scope-profiler: the setting '{name}' is none of: {', '.join(_SETTINGS)}")
        settings[name] = value if isinstance(value, str) else " ".join(value)
    if settings["reader-only"] not in ("yes", "no"):
        sys.exit(f"scope-profiler: reader-only must be yes or no, not '{settings['reader-only']}'")
    return settings


def _tag() -> str:
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    return f"{python}-{python}{sys.abiflags}-{re.sub('[-.]', '_', sysconfig.get_platform())}"


def _run(folder: Path, *command: str) -> None:
    try:
        status = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL).returncode
    except OSError as error:
        sys.exit(f"scope-profiler: cannot run {command[0]}: {error.strerror}.\n{_ADVICE}")
    if status:
        sys.exit(f"scope-profiler: {Path(command[0]).name} failed; see above.\n{_ADVICE}")


def _configure(scratch: Path, options: str) -> Path:
    """Returns the build folder. Autotools get a link, since they refuse a path with a space."""
    if not (_SOURCE / "PKG-INFO").exists():
        _run(_SOURCE, "sh", "autogen.sh")
    (scratch / "source").symlink_to(_SOURCE)
    (build := scratch / "build").mkdir()
    _run(
        build,
        *("sh", "../source/configure", "--quiet", *shlex.split(options)),
        *(f"--prefix={_PREFIX}", "--libdir=${prefix}/lib"),
        # Not every installer keeps the times of the files that it unpacks.
        *("--disable-maintainer-mode", "--disable-dependency-tracking"),
        f"PYTHON={os.path.realpath(sys.executable)}",
    )
    return build


def _copy(folder: Path, target: Path) -> None:
    """A wheel cannot hold links, so they become copies."""
    shutil.copytree(folder, target, ignore=shutil.ignore_patterns("__pycache__", ".*"))


def _lay_out(prefix: Path, tree: Path) -> None:
    """Copies an installation to the places that its files have in a wheel."""
    # pip makes these itself, for the environment that it installs into.
    entry_points = configparser.ConfigParser()
    entry_points.read(_HERE / "entry_points.txt")
    for command in entry_points["console_scripts"]:
        (prefix / "bin" / command).unlink()
    for folder in *prefix.glob("lib/python*"), *prefix.glob(f"{_PACKAGES}/*.dist-info"):
        shutil.rmtree(folder)
    for archive in prefix.glob("lib/**/*.la"):  # libtool's, which name the prefix
        archive.unlink()
    pc_file = prefix / "lib/pkgconfig/scope-profiler.pc"
    pc_file.write_text(pc_file.read_text().replace(_PREFIX, "${pcfiledir}/../..", 1))

    for folder in prefix.iterdir():
        place = "scripts" if folder.name == "bin" else f"data/{folder.name}"
        _copy(folder, tree / f"{_STEM}.data" / place)
    # From PREFIX/lib/pythonX.Y/site-packages.
    (tree / "scope_profiler.pth").write_text(f"../../../{_PACKAGES}\n")


def _write_wheel(tree: Path, tag: str, folder: str) -> str:
    """Adds the metadata to the tree, and packs it. Returns the wheel's name."""
    info = tree / prepare_metadata_for_build_wheel(str(tree))
    is_pure = "true" if tag.endswith("-any") else "false"
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: scope_profiler\nRoot-Is-Purelib: {is_pure}\nTag: {tag}\n"
    )
    files = sorted(path for path in tree.rglob("*") if path.is_file())
    with open(info / "RECORD", "w", newline="") as record:
        rows = csv.writer(record, lineterminator="\n")
        for path in files:
            digest = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest()).decode()
            row = path.relative_to(tree), f"sha256={digest.rstrip('=')}", path.stat().st_size
            rows.writerow(row)
        rows.writerow([f"{info.name}/RECORD", "", ""])
    wheel = Path(folder, f"{_STEM}-{tag}.whl")
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in *files, info / "RECORD":
            archive.write(path, path.relative_to(tree))
    return wheel.name
