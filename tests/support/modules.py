"""Shells that have the `module` command of real Lmod or real Environment Modules."""

import os
import shlex

from support.harness import BUILD, PREFIX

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
