from pathlib import Path

from support.profile import ROOT, Profile


def test_regions_nest_recurse_and_pass_exceptions(each_python):
    profile = each_python.profile("""
        import contextlib, enum
        class Phase(str, enum.Enum):
            INNER = "inner"
        outer = sp.region("outer")
        assert outer is sp.ProfileManager.profile_region(region_name="out" + "er"[:2])
        with outer as entered:
            assert entered is outer and outer.region_name == "outer"
            for _ in range(3):
                with sp.region(Phase.INNER), sp.ProfileManager.region("outer", [len], None):
                    pass
        with raises(KeyError), sp.region("fails"):
            raise KeyError
        with contextlib.ExitStack() as stack:
            stack.enter_context(outer)
    """)
    assert profile.calls() == {
        (ROOT,): 1,
        (ROOT, "outer"): 2,
        (ROOT, "outer", "inner"): 3,
        (ROOT, "outer", "inner", "outer"): 3,
        (ROOT, "fails"): 1,
    }


def test_a_freed_name_is_not_taken_for_the_next_at_its_address(each_python):
    profile = each_python.profile("""
        for i in range(6000):
            with sp.region(f"name {i % 600}"):
                pass
    """)
    assert profile.region_calls() == {ROOT: 1} | {f"name {i}": 10 for i in range(600)}


def test_any_str_is_a_region_of_its_own(python):
    readable = ["", "a", "a/b", " a ", "\"q\" 'q'", "%s%n", "é日本🙂", "line\nbreak", "x" * 1000]
    unreadable = ["a\0", "a\0b", "a\0c", "\ud800", "\ud801", "\udcc3\udca9", "é", "\ud83d\ude42"]
    profile = python.profile(f"""
        for calls, name in enumerate({readable + unreadable!a}, 1):
            for _ in range(calls):
                with sp.region(name):
                    pass
    """)
    calls = profile.region_calls()
    del calls[ROOT]
    assert sorted(calls.values()) == list(range(1, len(readable + unreadable) + 1))
    assert [calls[name] for name in readable] == list(range(1, len(readable) + 1))


def test_wrong_arguments_are_refused(each_python):
    each_python.run("""
        for arguments, keywords, text in [
            ((), {}, "takes a name"),
            (("a", None, None, None), {}, "takes a name"),
            ((3,), {}, "must be a str, not int"),
            (([],), {}, "must be a str, not list"),
            (("a",), {"tag": "x"}, "unexpected keyword argument 'tag'"),
            (("a",), {"region_name": "b"}, "multiple values"),
            (("a",), {"tags": [1]}, "a tag must be a str"),
        ]:
            with raises(TypeError, text):
                sp.region(*arguments, **keywords)
        with raises(ValueError, "comma"):
            sp.region("a", tags=["x,y"])
        with raises(TypeError):
            type(sp.region("a")).__enter__(3)
    """)


def test_tags_and_source_places_are_stored(python):
    profile = python.profile("""
        with sp.region("a", tags=["x", "y"]):
            assert sp.region("a").tags == sp.region("a", tags={"y", "x"}).tags == ("x", "y")
        with raises(ValueError, "has the tags ('x', 'y')"):
            sp.region("a", tags=["z"])
        @sp.profile(tags="io")
        def b(): pass
        b()
    """)
    regions = {row["name"]: row for row in profile.tables["regions"]}
    lines = Path("app.py").read_text().splitlines()
    assert (regions["a"]["tags"], regions["b"]["tags"]) == ("x,y", "io")
    assert Path(regions["a"]["file"]).name == Path(regions["b"]["file"]).name == "app.py"
    assert 'with sp.region("a"' in lines[regions["a"]["line"] - 1]
    assert "@sp.profile" in lines[regions["b"]["line"] - 1]


def test_threads_share_a_region_and_keep_their_own_trees(each_python):
    profile = each_python.profile("""
        import threading
        sys.setswitchinterval(1e-5)
        together = threading.Barrier(4)
        @sp.profile
        def work():
            together.wait()
            for _ in range(2000):
                with sp.region("a"), sp.region("b"):
                    pass
            together.wait()
        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
    """)
    assert profile.calls() == {
        (ROOT,): 1,
        ("work",): 4,
        ("work", "a"): 8000,
        ("work", "a", "b"): 8000,
    }
    assert [lane["kind"] for lane in profile.lanes] == ["main"] + ["thread"] * 4


def test_python_and_c_regions_nest_in_one_tree(each_python):
    profile = each_python.profile("""
        import ctypes
        c = ctypes.CDLL("libscope_profiler.so.0")
        kernel = c.sp_region(b"kernel")
        with sp.region("python"):
            assert c.sp_begin(kernel) == 0
            with sp.region("callback"):
                pass
            assert c.sp_end(kernel) == 0
    """)
    assert list(profile.calls()) == [
        (ROOT, "python", "kernel", "callback")[:depth] for depth in range(1, 5)
    ]


def test_a_forked_child_is_a_lane_and_does_not_end_the_session(python):
    done = python.run("""
        with sp.session(output="p.h5", verbose=False):
            if (child := os.fork()) == 0:
                with sp.region("child"):
                    pass
                sys.exit(7)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
            assert not os.path.exists("p.h5")
            with sp.region("parent"):
                pass
    """)
    profile = Profile("p.h5").check()
    assert done.stderr == ""
    assert profile.region_calls() == {ROOT: 1, "child": 1, "parent": 1}
    assert [lane["kind"] for lane in profile.lanes] == ["main", "process"]


def test_a_region_entered_before_setup_ends_quietly(python):
    done = python.run("""
        @sp.profile
        def main():
            with sp.region("early"):
                sp.setup(output="p.h5")
            with sp.region("early"):
                pass
        main()
        sp.finalize(verbose=False)
    """)
    assert (done.stderr, Profile("p.h5").calls()) == ("", {("early",): 1})


def test_recording_leaks_no_objects(each_python):
    each_python.profile("""
        import gc
        @sp.profile
        def numbers():
            with sp.region("held", tags=("t",)):
                yield 1
            return 2
        def work():
            for _ in range(3000):
                list(numbers())
                numbers().close()
                sp.profile(len)("")
            for _ in range(300):
                with sp.ProfileManager().region("a"):
                    pass
            gc.collect()
            # Python's cache of attribute look-ups keeps up to 4,096 names, by their addresses.
            (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
            return sys.getallocatedblocks()
        before = work()
        assert work() - before < 200
    """)
