"""`diff` and `check` by line and function, and of memory."""

import math

import pytest

from support.commands import command
from support.constructed_samples import MIB, Line, sampled_job
from support.reports import solver


@pytest.fixture
def changes():
    def changes(before, after, metric, *words, source="/other/app.py"):
        files = sampled_job("a.h5", before), sampled_job("b.h5", after, source=source)
        rows = command("diff", *files, "-m", metric, "--json", *words).json["changes"]
        return {row["region"]: row for row in rows}

    return changes


def verdicts(changes):
    return {name: change["status"] for name, change in changes.items()}


@pytest.mark.parametrize("name", ["app.py", "renamed.py"])
def test_a_line_that_moved_is_the_same_line(changes, name):
    before = [Line(5, "sort()", 200), Line(6, "scan()", 50)]
    after = [Line(6, "    sort()", 200), Line(7, "scan()", 50)]
    found = changes(before, after, "line_time", source=f"/other/{name}")
    assert verdicts(found) == {f"{name}:6": "same", f"{name}:7": "same"}
    code = found[f"{name}:6"]["code"]
    assert (code["baseline_line"], code["candidate_line"], code["text"]) == (5, 6, "sort()")


def test_lines_of_equal_text_are_paired_by_order_or_by_function(changes):
    before = [Line(5, "x()", 200), Line(9, "x()", 50)]
    found = changes(before, [Line(9, "x()", 200), Line(13, "x()", 50)], "line_time")
    assert verdicts(found) == {"app.py:9": "same", "app.py:13": "same"}
    after = [Line(2, "x()", 90, function="new"), Line(9, "x()", 200), Line(13, "x()", 50)]
    found = changes(before, after, "line_time")
    assert verdicts(found) == {"app.py:2": "worse", "app.py:9": "same", "app.py:13": "same"}
    found = changes(before, [Line(7, "x()", 250)], "line_time")
    assert verdicts(found) == {"app.py:7": "same"}


def test_counts_of_samples_give_a_band_to_single_runs(changes):
    before = [Line(1, "a", 200), Line(2, "b", 200), Line(3, "gone", 40), Line(4, "cold", 1)]
    found = changes(before, [Line(1, "a", 220), Line(2, "b", 260)], "line_time")
    assert verdicts(found) == {"app.py:1": "noise", "app.py:2": "worse", "app.py:3": "better"}
    assert found["app.py:1"]["noise"] == pytest.approx(1.96 * 0.01 * math.sqrt(400 + 440))
    assert (found["app.py:3"]["baseline"], found["app.py:3"]["candidate"]) == (0.8, 0)
    assert "app.py:4" in changes(before, before, "line_time", "--min-share", 0)
    assert not changes(before, before, "line_time", "--file", "numpy")
    assert changes(before, before, "function_time")["work"]["baseline"] == pytest.approx(8.82)


def test_repeated_runs_widen_the_band_if_they_scatter_more():
    for name, count in {"a1": 100, "a2": 300, "b1": 300, "b2": 300, "c1": 200, "c2": 200}.items():
        sampled_job(f"{name}.h5", [Line(1, "a", count)])
    (wide,), (narrow,) = (
        command("diff", side, "b?.h5", "-m", "line_time", "--json").json["changes"]
        for side in ("a?.h5", "c?.h5")
    )
    assert (wide["status"], wide["noise"]) == ("noise", pytest.approx(12.706 * 2, 0.001))
    assert (narrow["status"], narrow["noise"]) == ("worse", pytest.approx(0.0196 * math.sqrt(500)))


def test_memory_by_line_region_and_rank(changes):
    before = [Line(1, "table", holds=30)]
    after = [Line(2, "table", holds=30), Line(3, "keep", leaks=[0, 200])]
    assert verdicts(changes(before, after, "line_peak")) == {
        "app.py:2": "same",
        "app.py:3": "worse",
    }
    for metric, name, mebibytes in (
        ("line_unfreed", "app.py:3", 200),
        ("line_allocated", "app.py:2", 180),
        ("region_peak", "solve", 230),
        ("peak_rss", "(whole run)", 250),
    ):
        assert changes(before, after, metric)[name]["candidate"] == mebibytes * MIB
    assert changes(before, after, "line_unfreed", "--by-rank")["app.py:3"]["rank"] == 1
    assert not changes(before, after, "line_unfreed", "-r", 0)


def test_diff_shows_what_was_sampled_and_check_only_what_is_asked_for():
    a = sampled_job("a.h5", [Line(1, "[red]\x1b", 100, holds=30)])
    b = sampled_job("b.h5", [Line(2, "[red]\x1b", 100, holds=30), Line(3, "keep", leaks=[0, 200])])
    lines = command("diff", a, b).lines
    assert r"app.py:2 (was 1) [red]\x1b 2.00 s 2.00 s 0 0 ±392 ms same" in lines
    assert "(whole run) 50.0 MiB 250 MiB +200 MiB +400.0% worse" in lines
    command("check", a, b)
    failed = command("check", a, b, "-m", "line_unfreed", "-m", "line_time", status=1)
    assert failed.lines[-1] == "FAILED: 1 line is worse by more than 15%."


def test_a_side_without_samples_is_unmeasured():
    files = sampled_job("a.h5", [Line(1, "a", 100)]), solver(2).write("b.h5")
    assert [it["name"] for it in command("diff", *files, "--json").json["metrics"]] == ["total"]
    lines = command("check", *files, "-m", "line_time", status=1).lines
    assert "Note: There is no data of --sample in b.h5." in lines
    assert lines[-1] == "FAILED: no line has line_time on both sides."


def test_lines_without_text_get_a_note():
    file = sampled_job("a.h5", [Line(1, "", 100)])
    assert "matched by their number" in command("diff", file, file)
