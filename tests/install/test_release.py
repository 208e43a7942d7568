"""Each way to install, from a clone of HEAD that is gone before the job runs.

Run them before a release, with `-m release`. pip needs its index for these.
"""

import shutil

import pytest

from support import installations
from support.harness import PYTHON, SOURCE, run
from support.installations import LONG, QUICK, in_prefix, pip
from support.modules import VERSION

pytestmark = pytest.mark.release


@pytest.fixture
def clone(tmp_path):
    run("git", "-c", "safe.directory=*", "clone", "--quiet", SOURCE, tmp_path / "a clone")
    return tmp_path / "a clone"


def shell(script, folder):
    return run("sh", "-ec", script, cwd=folder, env=QUICK, timeout=LONG)


def test_distcheck_and_then_its_tarball(clone, tmp_path):
    clone = clone.rename(tmp_path / "clone")
    shell(f"./autogen.sh; ./configure PYTHON={PYTHON}; make -j2 distcheck", clone)
    source = installations.unpack(clone / f"scope-profiler-{VERSION}.tar.gz", tmp_path)
    shutil.rmtree(clone)
    shell(f"./configure --prefix={tmp_path}/prefix PYTHON={PYTHON}; make -j2; make install", source)
    shutil.rmtree(source)
    installations.assert_main_job_runs(tmp_path / "prefix")
    installations.assert_programs_build(tmp_path / "prefix")


def test_a_git_url_with_all_extras(clone, tmp_path):
    venv = installations.make_venv(tmp_path / "venv")
    url = clone.as_uri().replace("///", "//localhost/")  # Debian's pip wants a host after "@"
    pip(venv, "install", f"scope-profiler[all] @ git+{url}")
    shutil.rmtree(clone)
    installations.assert_main_job_runs(venv)
    installations.assert_programs_build(venv)
    verdicts = in_prefix(venv, "scope-profiler", "doctor", "packages", "mpi4py", "hdf5").stdout
    assert [line.split()[0] for line in verdicts.splitlines()[2:]] == ["ok"] * 3, verdicts


def test_the_sdist_and_wheel_of_the_newest_tools(clone, tmp_path):
    venv = installations.make_venv(tmp_path / "venv")
    pip(venv, "install", "--upgrade", "pip", "build", "twine")
    shell(f"{venv}/bin/python -m build --outdir {tmp_path}/dist", clone)
    shutil.rmtree(clone)
    (wheel,) = tmp_path.glob("dist/*.whl")
    in_prefix(venv, "twine", "check", wheel, f"dist/scope_profiler-{VERSION}.tar.gz")
    pip(venv, "install", f"{wheel}[mpi]")
    installations.assert_main_job_runs(venv)


def test_python_on_a_laptop_without_mpi(clone, tmp_path):
    venv = installations.make_venv(tmp_path / "venv", "--system-site-packages")
    options = " ".join(f"--without-{part}" for part in ("mpi", "likwid", "papi", "fortran"))
    pip(venv, "install", "--no-deps", "--config-settings", f"configure={options}", clone)
    shutil.rmtree(clone)
    assert "libmpi" not in run("ldd", venv / "bin/scope-merge", *venv.rglob("*.so")).stdout
    script = "import scope_profiler as sp; sp.run(int); print(*sp.last_results().region_names)"
    assert in_prefix(venv, "python", "-c", script).stdout == "scope_profiler.session\n"
    in_prefix(venv, "scope-profiler", "report", "profiling_data.h5")
    verdicts = in_prefix(venv, "scope-profiler", "doctor", "launch", "mpi", "os").stdout
    assert "built without MPI" in verdicts and verdicts.count("\nok ") == 2
