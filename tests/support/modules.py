"""Shells that have the `module` command of real Lmod or real Environment Modules."""

import os
import re
import shlex
from pathlib import Path

from support.harness import BUILD, PREFIX, SOURCE

VERSION = re.search(r"AC_INIT\(.*?, \[(.*?)\]", (SOURCE / "configure.ac").read_text())[1]

_MODULECMD = BUILD / "environment-modules/usr/lib/modulecmd.tcl"
_DEFINITIONS = {
    "lmod": "source /usr/share/lmod/lmod/init/bash",
    "environment-modules": f'eval "$(tclsh {shlex.quote(str(_MODULECMD))} bash autoinit)"',
}
SYSTEMS = list(_DEFINITIONS)

# Nothing but the module leads to the installation.
BARE = {
    "PATH": "/usr/bin:/bin:/usr/sbin",
    "PKG_CONFIG_PATH": None,
    "LMOD_IGNORE_CACHE": 1,
    **dict.fromkeys(["MANPATH", "BASH_ENV", "LD_LIBRARY_PATH", "CPATH", "LIBRARY_PATH"]),
    **dict.fromkeys(name for name in os.environ if "MODULE" in name.upper()),
}


def module_shell(script, system="lmod", modulefiles=PREFIX / "share/modulefiles"):
    """A command that runs the script, and stops at its first failure. Give it the env BARE."""
    use = f"module use {shlex.quote(str(modulefiles))}"
    return ["bash", "-c", f"set -e\n{_DEFINITIONS[system]}\n{use}\n{script}", "bash"]


def site_copy(**defaults):
    """The modulefile in a site's own tree, with its examples of defaults filled in."""
    text = (PREFIX / "share/modulefiles/scope-profiler" / VERSION).read_text()
    for name, value in defaults.items():
        text, count = re.subn(rf"# (set defaults\({name}\)) .*", rf"\1 {value}", text)
        assert count == 1
    file = Path("site/scope-profiler", VERSION).absolute()
    file.parent.mkdir(parents=True)
    file.write_text(text)
    return file.parents[1]
