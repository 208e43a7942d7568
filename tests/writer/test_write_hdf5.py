"""The writer with a newer HDF5, which takes its defaults from the environment."""

import h5py
import pytest

from support.harness import BUILD, SOURCE, run
from support.writing import OUTPUT, files, leave_dead_job, load, newer_hdf5_flags, own_calls


@pytest.fixture(scope="module")
def merge(tmp_path_factory):
    """scope-merge without MPI. Only the files that use HDF5 or MPI are compiled anew."""
    folder = tmp_path_factory.mktemp("merge")
    (folder / "config.h").write_text(f'#include "{BUILD}/config.h"\n#undef HAVE_MPI\n')
    patterns = ["team.c", "write.c", "file/*.c", "merge/*.c"]
    sources = [path for pattern in patterns for path in (SOURCE / "mpi/writer").glob(pattern)]
    rest = [BUILD / f".libs/lib{name}.a" for name in ("writer", "journal", "formula", "base")]
    flags = ["-include", "config.h", f"-I{SOURCE}", "-Wall", "-Wextra", "-Werror"]
    run("cc", *flags, *sources, *rest, *newer_hdf5_flags(), "-lm", "-o", "scope-merge", cwd=folder)
    return folder / "scope-merge"


def assert_merges(merge, steps, env):
    leave_dead_job(steps, "own:4", size=2)
    assert run(merge, "-q", "--compress", OUTPUT, env=env).stderr == ""
    assert files() == [OUTPUT]
    profile = load()
    assert own_calls(profile) == {0: 4, 1: 8}
    assert not profile.metadata["hdf5_version"].startswith("1.10.")
    assert "no journals left to merge" in run(merge, OUTPUT, env=env).stderr


@pytest.mark.parametrize("variable", ["HDF5_DRIVER", "HDF5_VOL_CONNECTOR"])
def test_the_application_may_choose_what_our_hdf5_lacks(merge, steps, variable):
    assert_merges(merge, steps, {variable: "async"})


def test_the_profile_is_a_plain_file_whatever_hdf5_has_started_with(build, merge, steps):
    preload = build(
        "writer/programs/start_hdf5.c", "-shared", "-fPIC", *newer_hdf5_flags(), instrumented=False
    )
    assert_merges(merge, steps, {"HDF5_DRIVER": "split", "LD_PRELOAD": preload})


def test_the_file_has_the_format_that_hdf5_1_10_writes_and_reads(merge, steps):
    assert_merges(merge, steps, {})
    with h5py.File(OUTPUT) as file:
        assert file.id.get_create_plist().get_version()[0] == 0
    assert '"rank-1"' in run("h5dump", OUTPUT).stdout
