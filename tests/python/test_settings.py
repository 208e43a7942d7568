"""Where settings come from, and what the pure-Python package's settings do here."""

from pathlib import Path

import h5py

from support.harness import mpirun
from support.profile import Profile

TOML = """\
[profiling]
label = "file"
file_path = "file.h5"
aggregation_mode = true
[profiling.hdf5]
compression = "zstd"
"""


def test_keywords_win_over_options_and_those_over_the_file(python):
    Path("c.toml").write_text(TOML)
    python.run("""
        def config(*args, **keywords):
            sp.setup(*args, config_path="c.toml", replace=True, **keywords)
            found = sp.ProfileManager.get_config()
            return found.label, found.file_path, found.aggregation_mode, found.hdf5_compression

        options = sp.ProfilingOptions(label="options", hdf5=sp.HDF5Options(compression="gzip"))
        assert options.to_kwargs() == {"label": "options", "hdf5_compression": "gzip"}
        assert config() == ("file", "file.h5", True, "zstd")
        assert config(options, label=None) == ("options", "file.h5", True, "gzip")
        keywords = dict(label="keyword", output="k.h5", aggregation_mode=False)
        assert config(options, **keywords) == ("keyword", "k.h5", False, "gzip")
        with sp.region("r"):
            pass
        sp.finalize(verbose=False)
        other = sp.ProfileManager()
        other.set_config(sp.ProfileManager.get_config())
        assert other.is_active() and other.get_config().label == "keyword"
        other.reset()
    """)
    assert Profile("k.h5").metadata["label"] == "keyword"
    with h5py.File("k.h5") as h5:
        assert h5["events"].compression == "gzip"


def test_a_file_as_people_save_it(python):
    windows = TOML.replace(" = ", "\t=\t").replace("\n", " \r\n\r\n\t")
    Path("windows.toml").write_bytes(windows.encode("utf-8-sig"))
    Path("wide.toml").write_bytes(TOML.encode("utf-16"))
    Path("table.toml").write_text(TOML.replace("profiling.", "Profiling."))
    Path("key.toml").write_text(TOML.replace("label", "Label"))
    Path("value.toml").write_text(TOML.replace("zstd", "ZSTD"))
    Path("stray.toml").write_text("steps = 3\n" + TOML.replace("profiling.", ""))
    done = python.run("""
        def config(path):
            sp.setup(config_path=path, replace=True)
            found = sp.ProfileManager.get_config()
            return found.label, found.file_path, found.aggregation_mode, found.hdf5_compression

        for name, cause in ("wide", "not UTF-8"), ("table", "Profiling"), ("key", "is 'label'"):
            with raises(ValueError, cause):
                config(name + ".toml")
        with raises(ValueError, "zstd, not 'ZSTD'"):
            config("value.toml")
        assert config("windows.toml") == ("file", "file.h5", True, "zstd")
        assert config("stray.toml") == ("file", "file.h5", True, None)
    """)
    assert "hdf5 in stray.toml is ignored" in done.stderr and done.stderr.count("is ignored") == 1


def test_mistakes_name_their_cause(each_python):
    Path("typo.toml").write_text("[profiling.gpu]\nnvxt = true\n")
    Path("broken.toml").write_text("label = \n")
    each_python.run("""
        from importlib.util import find_spec

        with raises(TypeError, "the nearest is 'label'"):
            sp.ProfilingOptions(lable="x")
        with raises(TypeError, "the nearest is 'enabled'"):
            sp.MemrayOptions().enable = True
        with raises(TypeError, "must be a ProfilingOptions"):
            sp.setup("profile.h5")
        with raises(ValueError, "use_nvtx and gpu.nvtx"):
            sp.setup(sp.ProfilingOptions(use_nvtx=True, gpu=sp.GPUOptions(nvtx=True)))
        with raises(ValueError, "use_likwid contradicts counters"):
            sp.setup(counters="os", use_likwid=True)
        with raises(TypeError, "'time_trace' is gone; give 'aggregation_mode' the opposite"):
            sp.setup(time_trace=True)
        with raises(TypeError, "give 'deactivate_profiling' the opposite"):
            sp.ProfilingOptions(profiling_activated=False)
        with raises(TypeError, "give 'deactivate_file_output' the opposite"):
            sp.session(flush_to_disk=False)
        with raises(ValueError, "direct, parallel"):
            sp.setup(output_mode="serial")
        with raises(ValueError, "cache-misses"):
            sp.setup(perf_events=["misses"])
        with raises(ValueError, "absent.toml: No such file"):
            sp.setup(config_path="absent.toml")
        if find_spec("tomllib") or find_spec("tomli"):
            with raises(ValueError, "'gpu.nvxt'; the nearest is 'gpu.nvtx'"):
                sp.setup(config_path="typo.toml")
            with raises(ValueError, "line 1"):
                sp.setup(config_path="broken.toml")
        else:
            with raises(ImportError, "tomli"):
                sp.setup(config_path="typo.toml")
        assert not sp.is_configured()
    """)


def test_switches_and_keywords_without_effect(each_python):
    done = each_python.run("""
        def work():
            with sp.region("r"):
                return 5

        assert sp.run(work, deactivate_profiling=True) == 5 and not sp.is_active()
        sp.run(work, deactivate_file_output=True)
        assert os.listdir() == ["app.py"] and sp.recorded_regions()[-1] == "r"
        sp.run(work, aggregation_mode=True, deactivate_profiling=False, output="t.h5")
        for _ in range(2):
            sp.run(
                work, use_gpu_timing=True, use_nvtx=True, gpu_sync_on_exit=True, buffer_limit=8,
                gpu_timing_backend="torch", output_mode="direct", metadata_detail="full",
                hdf5_chunk_size=64, hdf5_compression_level=4, suppress_notes=True,
            )
    """)
    assert len(Profile("t.h5").events) == 0 and Profile("t.h5").region_calls()["r"] == 1
    assert Profile("profiling_data.h5").region_calls()["r"] == 1
    assert done.stderr == ""


def test_settings_from_the_environment(python):
    Path("c.toml").write_text(TOML)
    script = """
        def helper(): pass
        sp.setup_from_env(label="given")
        sp.profile("f")(lambda: helper())()
    """
    names = {"CONFIG": "c.toml", "OUTPUT": "env.h5", "AUTO_FINALIZE": "Yes", "RECURSIVE": "on"}
    python.run(script, env={f"SCOPE_PROFILER_{name}": value for name, value in names.items()})
    profile = Profile("env.h5")
    assert (profile.metadata["label"], profile.metadata["aggregation_mode"]) == ("given", 1)
    assert profile.region_calls() == {"f": 1, "__main__.helper": 1}


def test_ranks_can_be_told_to_work_alone(python):
    script = """
        with sp.session(output=os.environ["OMPI_COMM_WORLD_RANK"] + ".h5", verbose=False):
            pass
    """
    python.run(script, under=mpirun(2), env={"SCOPE_PROFILER_MPI": 0})
    assert [len(Profile(f"{rank}.h5").ranks) for rank in (0, 1)] == [1, 1]


def test_perf_events_are_counted(python):
    python.run("""
        events = ["page-faults", "context-switches"]
        with sp.session(perf_events=events, output=None, verbose=False, return_results=True) as run:
            with sp.region("r"):
                for _ in range(20):
                    time.sleep(0.001)
                memory = b"x" * (64 << 20)
        values = run.results.get_perf_events(0)["r"].values
        assert values["context-switches"] >= 20 and values["page-faults"] >= 16, values
    """)
    python.run("""
        sp.setup(perf_events="page-faults", output=None)
        with sp.region("r"):
            memory = b"x" * (64 << 20)
        results = sp.finalize(verbose=False, return_results=True)
        counted = results.get_perf_events().get(0, {}).get("r")
        notes = str(results.notes)
        assert counted.values["page-faults"] >= 16 if counted else "no counters" in notes
    """)
