"""The exports of single calls and messages, each read by the tool that it is for."""

import importlib
import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from support.constructed import COLLECTIVE, RECEIVE, SEND
from support.export_profiles import ALL, WITH_TIMELINE, add_up, inclusive, without_zeros
from support.harness import run
from support.perfetto import trace_processor
from support.profile import ROOT


def strict_json(file):
    return json.loads(Path(file).read_text(), parse_constant=pytest.fail)


@pytest.fixture
def small_pieces(sp, monkeypatch):
    timeline = importlib.import_module("scope_profiler.export.timeline")
    return lambda rows: monkeypatch.setattr(timeline, "PIECE_ROWS", rows)


def speedscope_calls(profile, frames):
    """Checks what its schema and its importer demand."""
    stack, now = [], profile["startValue"]
    for event in profile["events"]:
        assert event.keys() == {"type", "frame", "at"} and now <= event["at"] <= profile["endValue"]
        now, name = event["at"], frames[event["frame"]]["name"]
        if event["type"] == "O":
            stack.append((name, now))
        else:
            assert (event["type"], name) == ("C", stack[-1][0])
            yield [name for name, _ in stack], now - stack.pop()[1]
    assert not stack


def read_speedscope(file):
    """The single calls, and the times of what has only totals."""
    document, calls, times = strict_json(file), [], {}
    assert document["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    frames = document["shared"]["frames"]
    assert all({"name"} <= frame.keys() <= {"name", "file", "line"} for frame in frames)
    for profile in document["profiles"]:
        assert profile["unit"] == "nanoseconds"
        rank = int(re.search(r"\d+", profile["name"])[0])
        if profile["type"] == "evented":
            calls += [(rank, *call) for call in speedscope_calls(profile, frames)]
        else:
            assert profile["type"] == "sampled"
            assert profile["endValue"] - profile["startValue"] == sum(profile["weights"])
            stacks = [[frames[id]["name"] for id in stack] for stack in profile["samples"]]
            times |= inclusive(rank, zip(stacks, profile["weights"], strict=True))
    return add_up(calls), times


@pytest.mark.parametrize("kind", ALL)
def test_speedscope(kind, sample, export):
    profile = sample(kind)
    (file,) = export("speedscope", profile.file, *profile.every_rank)
    expected = (profile.totals(), {}) if kind in WITH_TIMELINE else ({}, profile.times())
    assert read_speedscope(file) == expected


def test_speedscope_has_one_rank_or_the_sum(sample, export):
    profile = sample("instant")
    assert read_speedscope(*export("speedscope", profile.file))[0] == profile.totals(0)
    summed = Counter()
    for (_, stack), time in without_zeros(profile.times()).items():
        summed[2, stack] += time  # it is named "sum of 2 ranks"
    assert read_speedscope(*export("speedscope", profile.file, "--sum-ranks"))[1] == summed


@pytest.mark.parametrize("kind", ["mpi", "instant"])
@pytest.mark.parametrize("filters", [[], ["-e", "solve", "between", "step", "MPI_Wait"]])
def test_the_size_of_the_pieces_changes_nothing(kind, filters, sample, export, small_pieces):
    def contents():
        words = sample(kind).file, "-r", 1, *filters
        files = *export("speedscope", *words), *export("chrome-trace", *words)
        export("otf2", *words)
        return [Path(file).read_bytes() for file in (*files, "out/profile/1.evt")]

    whole = contents()
    for rows in 1, 3, 7:
        small_pieces(rows)
        assert contents() == whole


def messages_by_call(profile, kind):
    return Counter(
        (row["rank"], row["peer"], profile.paths[row["end_path"]][-1])
        for row in profile.messages(kind)
    )


def check_in_perfetto(perfetto, profile):
    problems = perfetto.rows("name, value", "stats WHERE value > 0 AND severity != 'info'")
    assert problems == []
    source = "slice s JOIN thread_track t ON t.id = track_id JOIN thread USING (utid) "
    source += "JOIN process p USING (upid)"
    rows = perfetto.rows("s.id, s.parent_id, s.name, dur, p.name, thread.name", source)
    slices, calls = {}, []
    for id, parent, name, duration, process, _ in sorted(rows):
        name = name.replace(r"\u005c", "\\")  # it does not decode this
        slices[id] = int(process.removeprefix("rank ")), (*slices.get(parent, (0, ()))[1], name)
        if name != "message":
            calls.append((*slices[id], duration))
    assert add_up(calls) == profile.totals()
    assert len({row[-2:] for row in rows}) == len({row["lane"] for row in profile.stats})
    arrows = [(slices[a], *slices[b]) for a, b in perfetto.rows("slice_out, slice_in", "flow")]
    assert all(stack[-1] == "message" for *_, stack in arrows)
    return [(start, (rank, stack[:-1])) for start, rank, stack in arrows]


@pytest.mark.browser
def test_perfetto(sample, export):
    with trace_processor() as perfetto:
        for kind in "killed", "tasks", "foreign", "mpi":
            perfetto.load(*export("chrome-trace", sample(kind).file))
            arrows = check_in_perfetto(perfetto, sample(kind))
    sent = Counter((a, b, stack[-1]) for (a, stack), (b, _) in arrows)
    received = Counter((b, a, stack[-1]) for (a, _), (b, stack) in arrows)
    assert sent == messages_by_call(sample("mpi"), SEND) and len(arrows) == 21
    assert received == messages_by_call(sample("mpi"), RECEIVE)
    # The receives were completed in the other order, and each is in a region named as its send's.
    assert all(start[-2] == end[-2] for (_, start), (_, end) in arrows)


def test_trace_events_have_the_fields_of_their_type(sample, export):
    (file,) = export("chrome-trace", sample("mpi").file)
    required = {"M": "args", "X": "cat ts dur", "s": "cat ts id", "i": "ts s", "f": "cat ts id bp"}
    events = strict_json(file)["traceEvents"]
    for event in events:
        assert event.keys() >= {"name", "pid", "tid", *required[event["ph"]].split()}
    fetches = [event["args"] for event in events if event["name"] == "fetch"]
    assert fetches == [{"step": 7, "residual": "NaN"}] * 6
    (file,) = export("chrome-trace", sample("instant").file)
    unfinished = [e for e in strict_json(file)["traceEvents"] if "unfinished" in e.get("args", ())]
    assert [event["name"] for event in unfinished] == [ROOT, "hang"]
    assert "2 of the calls never ended" in export.said


def arrows_of(file):
    ends = defaultdict(list)
    for event in strict_json(file)["traceEvents"]:
        if event["ph"] in "sf":
            ends[event["id"]].append((event["ph"], event["pid"] - 1, event["ts"]))
    return sorted(ends.values())


def test_arrows_are_whole_across_pieces_and_filters(sample, export, small_pieces, monkeypatch):
    file = sample("mpi").file
    assert {(a[1], b[1]) for a, b in arrows_of(*export("chrome-trace", file, "-r", "0,1"))} == {
        (0, 1)
    }
    assert len(arrows_of(*export("chrome-trace", file, "-e", "MPI_Isend"))) == 12
    whole = arrows_of(*export("chrome-trace", sample("instant").file))
    small_pieces(1)
    monkeypatch.setattr("scope_profiler.export.timeline._MESSAGES_PER_READ", 1)
    assert arrows_of(*export("chrome-trace", sample("instant").file)) == whole and len(whole) == 5


def read_otf2(anchor):
    """The calls, and each other record with its rank, its stack and what otf2-print says of it."""
    printed = run("otf2-print", "--warnings-as-errors", "-A", anchor)
    assert printed.stderr == ""
    ranks = dict(re.findall(r'(?m)^LOCATION +(\d+) .*Group: "MPI Rank (\d+)"', printed.stdout))
    stacks, calls, records = defaultdict(list), [], defaultdict(list)
    events = printed.stdout.partition("=== Events")[2]
    for kind, location, time, text in re.findall(r"(?m)^([A-Z_]+) +(\d+) +(\d+) *(.*)", events):
        rank, stack = int(ranks[location]), stacks[location]
        name = text.removeprefix('Region: "').rpartition('" <')[0]
        if kind == "ENTER":
            stack.append((name, int(time)))
        elif kind == "LEAVE":
            assert name == stack[-1][0]
            calls.append((rank, [name for name, _ in stack], int(time) - stack.pop()[1]))
        else:
            records[kind].append((rank, [name for name, _ in stack], text))
    assert not any(stacks.values())
    return add_up(calls), records


@pytest.mark.parametrize("kind", WITH_TIMELINE)
def test_otf2_print(kind, sample, export):
    profile = sample(kind)
    totals, records = read_otf2(*export("otf2", profile.file))
    assert totals == profile.totals()
    # A peer is printed as its rank in the communicator, and then as its location.
    message = re.compile(r"\w+: \d+ \(.* <(\d+)>\), Communicator: .*, Tag: (\d+), Length: (\d+)")
    for names, row_kind in (["MPI_SEND"], SEND), (["MPI_RECV", "MPI_IRECV"], RECEIVE):
        assert Counter(
            (rank, stack[-1], *map(int, message.match(text).groups()))
            for name in names
            for rank, stack, text in records[name]
        ) == Counter(
            (it["rank"], profile.paths[it["end_path"]][-1], it["peer"], it["tag"], it["bytes"])
            for it in profile.messages(row_kind)
        )
    ended = records["MPI_COLLECTIVE_END"], records["NON_BLOCKING_COLLECTIVE_COMPLETE"]
    begun = records["MPI_COLLECTIVE_BEGIN"], records["NON_BLOCKING_COLLECTIVE_REQUEST"]
    assert list(map(len, begun)) == list(map(len, ended))
    assert sum(map(len, ended)) == len(profile.messages(COLLECTIVE))


def test_otf2_has_requests_roots_and_puts(sample, export):
    _, records = read_otf2(*export("otf2", sample("mpi").file, "-r", 2))
    requests = [(stack[-1], text) for _, stack, text in records["MPI_IRECV_REQUEST"]]
    assert requests == [("MPI_Irecv", f"Request: {id}") for id in range(1, 7)]
    assert [int(text.split()[-1]) for *_, text in records["MPI_IRECV"]] == [2, 1, 4, 3, 6, 5]
    (broadcast,) = (
        text for _, stack, text in records["MPI_COLLECTIVE_END"] if "MPI_Bcast" in stack
    )
    assert re.fullmatch(r'Operation: BCAST, .*Root: 0 \("main" <2>\), Sent: 40, .*', broadcast)
    ((_, stack, text),) = records["NON_BLOCKING_COLLECTIVE_COMPLETE"]
    assert stack[-1] == "MPI_Wait" and text.startswith("Operation: ALLREDUCE")
    ((_, stack, text),) = records["RMA_PUT"]
    assert stack[-1] == "MPI_Put" and 'Remote: 0 ("main" <0>), Bytes: 24' in text


def test_a_timeline_that_was_cut_short_is_exported_and_says_so(sample, export):
    profile = sample("dropped")
    kept = len(profile.events), profile.events["duration_ns"].sum()
    totals, _ = read_otf2(*export("otf2", profile.file))
    assert tuple(map(sum, zip(*totals.values(), strict=True))) == kept
    events = strict_json(*export("chrome-trace", profile.file))["traceEvents"]
    durations = [round(event["dur"] * 1000) for event in events if event["ph"] == "X"]
    assert (len(durations), sum(durations)) == kept
    assert f"lacks {profile.ranks[0]['dropped_events']} of the calls" in export.said
