"""`with` blocks of plain generators may end in any order."""

import json
from pathlib import Path

import pytest

from support.concurrency import lanes_of, record
from support.profile import Profile

# `spans` has, for each call, the time inside its block and a time that includes the block.
TIMED = """
    import collections, heapq, itertools, json
    spans = collections.defaultdict(list)
    class timed:
        def __init__(self, name): self.name = name
        def __enter__(self):
            self.before = time.monotonic()
            sp.region(self.name).__enter__()
            self.start = time.monotonic()
            time.sleep(0.001)
        def __exit__(self, *exception):
            end = time.monotonic()
            sp.region(self.name).__exit__(*exception)
            spans[self.name].append((self.before, end - self.start, time.monotonic() - self.before))
            time.sleep(0.001)
    def whole(name, count=3):
        with timed(name):
            yield from range(count)
    def each(name, count=3):
        for value in range(count):
            with timed(name):
                yield value
    @sp.profile
    def decorated():
        yield list(zip(whole("in a"), whole("in b")))
    def work():
        for _ in itertools.zip_longest(whole("a"), whole("b", 5)):
            with timed("consumer"): pass
        list(zip(whole("same"), whole("same", 5)))
        list(zip(each("item a", 20), each("item b", 20)))
        items = each("item", 20)
        for _ in range(21):
            with timed("step"):
                next(items, None)
        with timed("shared"):
            next(late := whole("shared"))
        list(late)
        list(heapq.merge(*(whole("merged", 1 + 7 * it % 5) for it in range(40))))
        list(decorated())
"""


@pytest.mark.parametrize("around", ["", ", sp.tracing()"])
@pytest.mark.timing
def test_each_block_is_one_call_with_its_duration(each_python, sp, around):
    body = f"""{TIMED}
    with timed("outer"){around}:
        work()
    with open("spans.json", "w") as file:
        json.dump(spans, file)
    """
    profile, results = record(each_python, body, ""), sp.load("p.h5")
    for name, spans in json.loads(Path("spans.json").read_text()).items():
        calls = sorted(zip(results[name][0].start_times, results[name][0].durations, strict=True))
        for (_, duration), (_, least, most) in zip(calls, sorted(spans), strict=True):
            assert 0.99 * least <= duration <= 1.01 * most, name
    assert len(profile.lanes) < 50 and len(profile.paths) < (3000 if around else 300)


def test_moved_blocks_keep_metadata_and_last_through_checkpoints_and_pauses(python, sp):
    done = python.run(
        f"""{TIMED}
    sp.setup(output="p.h5")
    with sp.region("start"), sp.metadata(index=1):
        next(tagged := whole("tagged")), next(long := whole("long"))
        sp.ProfileManager.pause(), next(paused := whole("paused")), sp.ProfileManager.resume()
    list(tagged), list(paused)
    sp.finalize(verbose=False), os.rename("p.h5", "first.h5")
    list(long)
    sp.finalize(verbose=False)
    """,
        under=["scope-launch", "-q", "-o", "launched.h5"],
    )
    assert done.stderr == ""
    for file in "first.h5", "launched.h5":
        assert sp.load(file)["tagged"][0].event_metadata == ({"index": 1},)
        assert sp.load(file)["long"].num_calls == 1 and "paused" not in sp.load(file)
    assert Profile("p.h5").check().region_calls() == {"long": 1}


def test_other_regions_that_cross_are_still_a_mistake(python):
    done = python.run(f"""{TIMED}
    with sp.session(output="p.h5", verbose=False), sp.region("outer"):
        next(items := whole("block"))
        sp.region("forgotten").__enter__()
    """)
    assert "'outer' ended while 'forgotten' was open" in done.stderr


STEPS = """
    import threading
    def block():
        with sp.region("block"):
            yield
    with sp.session(output="p.h5", verbose=False):
        kept = []
        for _ in range({count}):
            with sp.region("step"):
                next(items := block())
            {then}
"""


def test_blocks_that_another_thread_ends_get_a_warning_and_do_not_pile_up(python):
    then = "(thread := threading.Thread(target=items.close)).start(), thread.join()"
    done = python.run(STEPS.format(count=50, then=then))
    assert "'block' was ignored: it is not open on that thread" in done.stderr
    assert len(lanes_of(Profile("p.h5").check(), "task")) == 1


def test_blocks_that_never_end_take_a_limited_number_of_lanes(python):
    done = python.run(STEPS.format(count=2100, then="kept.append(items)"))
    assert "'step' ended while 'block' was open" in done.stderr
    profile = Profile("p.h5").check()
    assert len(profile.lanes) == 1 + 2048
    assert profile.region_calls()["block"] == 2100
