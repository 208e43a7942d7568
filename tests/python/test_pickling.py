"""What a user's objects may hold of ours can be copied and pickled, and records in the worker."""

from pathlib import Path

import pytest

from support.harness import BUILD
from support.profile import ROOT, Profile

HOLDER = """
    import copy, functools, multiprocessing, pickle
    manager = sp.ProfileManager()
    def plain(): pass
    @sp.profile
    def decorated(): pass
    class Holder:
        def __init__(self):
            self.blocks = [
                sp.region("region", tags=["t"]), manager.region("own"), sp.metadata(a=1),
                sp.tracing(False), sp.tracing(include="nothing"),
                sp.library("hidden").region("r"),
            ]
            self.makers = [
                sp.region, sp.ProfileManager.region, manager.region, sp.library("shown").region,
            ]
            self.calls = [
                decorated, self.method, sp.profile("wrapped")(plain),
                sp.profile("partial")(functools.partial(max, 1, 2)),
            ]
            self.factory = sp.region_factory("factory")
            self.others = [manager, sp.profile, sp.ProfileManager.sample_every(2), sp.session()]
        @sp.profile
        def method(self): pass
        def use(self, _=None):
            for block in [*self.blocks, *(make("made") for make in self.makers), self.factory(a=1)]:
                with block:
                    pass
            for call in self.calls:
                call()
"""
ONCE = ["region", "shown.made", "decorated", "method", "wrapped", "partial", "factory"]


def calls_of(uses):
    return {ROOT: 1, "made": 2 * uses} | dict.fromkeys(ONCE, uses)


def test_copies_record_like_the_original(each_python):
    each_python.run(f"""{HOLDER}
    with sp.session(output="p.h5", verbose=False, enable_tags="shown") as session:
        holder = Holder()
        holder.others += [session, sp.ProfileManager().setup(deactivate_profiling=True)]
        for twin in copy.copy(holder), copy.deepcopy(holder), pickle.loads(pickle.dumps(holder)):
            assert twin.blocks[0] is holder.blocks[0] and twin.calls[0] is decorated
            twin.use()
    """)
    assert Profile("p.h5").check().region_calls() == calls_of(3)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_holder_records_in_a_worker(python, method):
    done = python.run(f"""{HOLDER}
    if __name__ == "__main__":
        with (
            sp.session(output="p.h5", verbose=False, enable_tags="shown"),
            manager.session(output="own.h5", verbose=False),
            multiprocessing.get_context("{method}").Pool(2) as pool,
        ):
            pool.map(Holder().use, range(4))
    """)
    assert done.stderr == ""
    assert Profile("p.h5").check().region_calls() == calls_of(4)
    assert Profile("own.h5").check().region_calls() == {ROOT: 1, "own": 4, "made": 4}


@pytest.mark.parametrize("is_dask_worker", [False, True])
def test_another_program_keeps_the_calls_of_a_checkpoint(python, with_workers, is_dask_worker):
    loader = f"""if True:
        import pickle, sys, scope_profiler as sp
        if {is_dask_worker}: import distributed.worker
        with sp.session(output="loader.h5", verbose=False), pickle.load(sys.stdin.buffer): pass
    """
    saver = """if True:
        import pickle, sys, scope_profiler as sp
        with sp.session(output="saver.h5", verbose=False):
            pickle.dump(sp.region("held"), sys.stdout.buffer)
            sys.stdout.flush()
            sys.stdin.read()
    """
    script = f"""
    from subprocess import PIPE, Popen, run
    with Popen([sys.executable, "-c", {saver!r}], stdin=PIPE, stdout=PIPE) as saver:
        run([sys.executable, "-c", {loader!r}], stdin=saver.stdout, check=True)
    """
    python.run(script, env=with_workers)
    assert Profile("loader.h5").region_calls() == {ROOT: 1, "held": 1}
    assert ("held" in Profile("saver.h5").region_calls()) == is_dask_worker


def test_a_running_handle_and_session_pickle(python):
    python.run("""
        import pickle
        run = sp.setup(output="p.h5")
        twin = pickle.loads(pickle.dumps(run))
        assert twin.file_path == "p.h5" and run.is_active and not twin.is_active
        twin.finalize()
        assert not os.path.exists("p.h5")
        run.finalize(verbose=False)
        with pickle.loads(pickle.dumps(sp.session(output="q.h5", verbose=False))), sp.region("a"):
            pass
    """)
    assert Profile("q.h5").region_calls() == {ROOT: 1, "a": 1}


@pytest.fixture
def with_workers(python):
    folder = BUILD / "workers"
    assert folder.is_dir(), f"{folder} is missing; run ./setup.sh --tests"
    return {"PYTHONPATH": f"{python.package_folder}:{folder}"}


TASKS = """
    @sp.profile(metadata=lambda n: {"n": n}, tags=["t"])
    def task(n):
        return n and n + task(n - 1)
    class Model:
        @sp.profile
        def fit(self, n): return task(n)
    def make():
        @sp.profile("local")
        def steps(n): yield Model().fit(n)
        return lambda n: next(steps(n))
"""
TASK_CALLS = {ROOT: 1, "task": 10, "fit": 4, "local": 4}


def test_joblib_workers_record_for_each_run_that_they_serve(python, with_workers):
    script = f"""{TASKS}
    from joblib import Parallel, delayed
    for output in "first.h5", "second.h5":
        with sp.session(output=output, verbose=False):
            assert Parallel(n_jobs=2)(delayed(make())(n) for n in range(4)) == [0, 1, 3, 6]
    """
    python.run(script, env=with_workers)
    for output in "first.h5", "second.h5":
        assert Profile(output).check().region_calls() == TASK_CALLS


def test_dask_workers_record(python, with_workers):
    script = f"""{TASKS}
    if __name__ == "__main__":
        import dask
        tasks = [dask.delayed(make())(n) for n in range(4)]
        assert dask.compute(*tasks, scheduler="processes", num_workers=2) == (0, 1, 3, 6)
    """
    python.run(script, env=with_workers, under=["scope-launch", "-q", "-o", "p.h5"])
    assert Profile("p.h5").check().region_calls() == TASK_CALLS


@pytest.mark.parametrize("pickler", ["cloudpickle", "dill"])
def test_a_function_travels_by_value(python, with_workers, pickler):
    script = f"""
        import subprocess, {pickler}
        @sp.profile
        def double(n): return 2 * n
        double.unit = "m"
        use = "import {pickler} as p, sys; f = p.load(sys.stdin.buffer); print(f(2), f.unit)"
        with sp.session(output="p.h5", verbose=False):
            subprocess.run([sys.executable, "-c", use], input={pickler}.dumps(double))
        import cloudpickle
        sys.path.remove({str(python.package_folder)!r})
        os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
        subprocess.run([sys.executable, "-c", use], input=cloudpickle.dumps(double))
    """
    assert python.run(script, env=with_workers).stdout == "4 m\n" * 2
    assert Profile("p.h5").check().region_calls() == {ROOT: 1, "double": 1}


def test_a_checkpoint_of_the_first_release_loads(python):
    checkpoint = Path(__file__).with_name("checkpoint.pickle")
    python.run(f"""
        import pickle
        region, library, factory, session = pickle.load(open({str(checkpoint)!r}, "rb"))
        with session, region, library.region("r"), factory(size=1):
            pass
    """)
    assert Profile("p.h5").check().region_calls() == {ROOT: 1, "held": 1, "lib.r": 1, "made": 1}
