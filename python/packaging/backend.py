"""What pip calls to build the package (PEP 517). It runs autotools, and needs no Python package.

A wheel holds what `make install` installs, and pip unpacks that into the environment's prefix.
"""

from __future__ import annotations

import configparser
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

from wheel_file import NAME, Member, write_wheel

Settings = dict[str, str | list[str]]

_HERE = Path(__file__).resolve().parent
_SOURCE = _HERE.parents[1]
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
    if settings["reader-only"] == "yes" or sys.platform != "linux":
        package = _files(_SOURCE / "python/scope_profiler", "scope_profiler")
        return write_wheel(wheel_directory, _version(), "py3-none-any", _metadata(), package)
    with tempfile.TemporaryDirectory() as scratch:
        build = _configure(Path(scratch), settings["configure"])
        _run(build, "make", f"-j{_jobs()}")
        _run(build, "make", "install", f"DESTDIR={scratch}/staged")
        installed = _installed(Path(f"{scratch}/staged{_PREFIX}"))
        return write_wheel(wheel_directory, _version(), _tag(), _metadata(), installed)


def build_sdist(sdist_directory: str, config_settings: Settings | None = None) -> str:
    """The tarball of `make dist`, under the name that Python's tools expect."""
    stem = f"{NAME}-{_version()}"
    with tempfile.TemporaryDirectory() as scratch:
        build = _configure(Path(scratch), _checked(config_settings)["configure"])
        _run(build, "make", "dist", f"distdir={stem}")
        shutil.copy(build / f"{stem}.tar.gz", sdist_directory)
    return f"{stem}.tar.gz"


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Settings | None = None
) -> str:
    """Lets pip look for the dependencies before anything is compiled."""
    folder = Path(metadata_directory, f"{NAME}-{_version()}.dist-info")
    folder.mkdir()
    for member in _metadata():
        (folder / member.name).write_bytes(member.content)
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


def _version() -> str:
    found = re.search(r"^AC_INIT\(.*?, \[(.*?)\]", (_SOURCE / "configure.ac").read_text(), re.M)
    assert found
    return found[1]


def _metadata() -> list[Member]:
    core = (_HERE / "METADATA.in").read_text().replace("@VERSION@", _version())
    entry_points = (_HERE / "entry_points.txt").read_bytes()
    return [Member("METADATA", core.encode()), Member("entry_points.txt", entry_points)]


def _tag() -> str:
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    return f"{python}-{python}{sys.abiflags}-{re.sub('[-.]', '_', sysconfig.get_platform())}"


def _jobs() -> int:
    """A login node has many CPUs, and many users."""
    return min(len(os.sched_getaffinity(0)), 8)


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


def _files(folder: Path, name: str) -> Iterator[Member]:
    """A wheel cannot hold links, so they become copies."""
    for path in sorted(folder.iterdir()):
        if path.name == "__pycache__" or path.name.startswith("."):
            continue
        if path.is_dir():
            yield from _files(path, f"{name}/{path.name}")
        else:
            yield Member(f"{name}/{path.name}", path.read_bytes(), bool(path.stat().st_mode & 1))


def _installed(prefix: Path) -> Iterator[Member]:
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

    # From PREFIX/lib/pythonX.Y/site-packages.
    yield Member(f"{NAME}.pth", f"../../../{_PACKAGES}\n".encode())
    data = f"{NAME}-{_version()}.data"
    for folder in sorted(prefix.iterdir()):
        place = "scripts" if folder.name == "bin" else f"data/{folder.name}"
        yield from _files(folder, f"{data}/{place}")
