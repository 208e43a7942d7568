"""Scripts with threads, asyncio, greenlet and uvloop."""

import textwrap

import pytest

from support.harness import BUILD
from support.profile import ROOT, Profile

AWAITING = "(awaiting)"
TRACKED = "track_async=True"
BOTH_WAYS = pytest.mark.parametrize("settings", ["", TRACKED], ids=["untracked", "tracked"])

_PRELUDE = f"""\
import asyncio, threading
sys.path.append("{BUILD}/concurrency/%d.%d" % sys.version_info[:2])

def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass

# asyncio.sleep() starts its timer while the task still runs, so the task may await for less.
async def rest(seconds):
    loop = asyncio.get_running_loop()
    over = loop.create_future()
    loop.call_soon(loop.call_later, seconds, over.set_result, None)
    await over
"""


def script(body, settings=None):
    """With `settings`, such as "track_async=True", the body runs in a session that writes p.h5."""
    body = textwrap.dedent(body)
    if settings is not None:
        session = f'with sp.session(output="p.h5", verbose=False, {settings}):\n'
        body = session + textwrap.indent(body, "    ")
    return _PRELUDE + body


def record(python, body, settings=None, **options):
    """The script must end without a warning, and each lane's calls must nest."""
    assert python.run(script(body, settings), **options).stderr == ""
    profile = Profile("p.h5").check()
    assert [rank["unmatched_ends"] for rank in profile.ranks] == [0] * len(profile.ranks)
    for lane in profile.lanes:
        _assert_nested(profile.events[lane["first_event"] :][: lane["event_count"]])
    return profile


def _assert_nested(events):
    around = []
    for start, end in sorted(((s, s + d) for s, d, _ in events), key=lambda c: (c[0], -c[1])):
        while around and around[-1] <= start:
            around.pop()
        assert not around or end <= around[-1]
        around.append(end)


def own_calls(profile):
    return {path[1:]: n for path, n in profile.calls().items() if path[-1] not in (ROOT, AWAITING)}


def lanes_of(profile, kind):
    """Each with `calls` and `seconds` by region."""
    lanes = [lane | {"calls": {}, "seconds": {}} for lane in profile.lanes]
    for row in profile.stats:
        lane, name = lanes[row["lane"]], profile.paths[row["path"]][-1]
        lane["calls"][name] = lane["calls"].get(name, 0) + row["calls"]
        lane["seconds"][name] = lane["seconds"].get(name, 0) + row["total_ns"] / 1e9
    return [lane for lane in lanes if lane["kind"] == kind]
