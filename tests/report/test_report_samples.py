"""The report's sections on sampled time and memory."""

import re
from pathlib import Path

import pytest

from support.browser import chromium
from support.commands import command
from support.constructed_samples import Line, sampled_job
from support.reports import ODD_NAMES, Page

LINES = [
    Line(5, "sort()", [30, 90], holds=8),
    Line(7, "keep()", 20, leaks=[0, 200]),
    Line(40, "cold()", [1, 0]),
]


@pytest.fixture
def page(sp):
    def page(*words, lines=LINES, **job):
        command("report", sampled_job("a.h5", lines, **job), *words)
        return Page()

    return page


def test_lines_with_their_parts_and_spread(page):
    found = page()
    times = ["74.5%", "600 ms", "900 ms", "1", "", "70%", "20%", "10%"]
    assert found.row("samples", "app.py:5") == ["sort()", "solve", *times]
    assert found.row("memory", "app.py:7")[:4] == ["keep()", "solve", "200 MiB", "1"]
    assert found.row("memory", "solve")[:2] == ["208 MiB", "1"]
    times, sizes = ["420 ms", "120 ms", "60.0 ms", ""], ["8.00 MiB", "", "24.0 MiB", ""]
    assert found.row("source", "74.5%") == [*times, *sizes, "5", "sort()"]
    assert "least 300 ms on rank 0, mean 600 ms, most 900 ms" in Path("report.html").read_text()
    rss = found.data["memory"][0][0]["data"]
    assert [(curve["y"][0], curve["y"][-1]) for curve in rss] == [(20, 28), (20, 228)]
    assert "work (app.py:5)" in found.text["stacks"]


def test_a_long_function_loses_its_parameters_first(page):
    name = "NPairHalfBinAtomonlyNewton::build"
    lines = [Line(1, "", 50, function=f"{name}(LAMMPS_NS::NeighList*) const")]
    found = page(lines=lines)
    assert found.rows["samples"][-1][0] == f"{name}(...)"
    assert "No sampled line has source text" in found.text["details"]


def test_filters_and_threshold(page):
    assert "cold()" not in page().text["samples"]
    assert "cold()" in page("--threshold", 0).text["samples"]
    assert "Likely leaks" not in page("-r", 0).text["memory"]
    assert "The filters leave no samples" in page("-e", "solve").text["details"]
    found = page("--exclude-file", "app.py")
    assert "sort()" not in found.text["samples"] + found.text["memory"]
    assert "source" not in found.text


@pytest.mark.parametrize(
    ("name", "fifth", "has_context"),
    [("app.py", "sort()", True), ("app.py", "edited()", False), ("app.txt", "sort()", False)],
)
def test_lines_around_come_only_from_an_unchanged_source_file(page, name, fifth, has_context):
    lines = dict.fromkeys(range(1, 100), "far()") | {4: "near()", 5: fifth, 99: "work()"}
    Path(name).write_text("\n".join(lines.values()))
    rows = page(lines=LINES[:1], source=str(Path(name).absolute())).rows["source"]
    assert [row[-2] for row in rows[1:]] == list("2345678" if has_context else "5")


def test_many_ranks_are_binned(page):
    found = page(
        lines=[Line(7, "keep()", 20, leaks=[200 * (r == 77) for r in range(130)])], size=130
    )
    rows = found.data["memory"][0][0]["data"][0]["z"]
    assert [row[-1] for row in rows] == [220 if at == 77 // 3 else 20 for at in range(44)]
    assert "the highest of 5 neighbouring ranks" in found.text["samples"]
    assert "The other 98 ranks peaked at" in found.text["memory"]


@pytest.mark.browser
def test_in_the_browser_names_stay_text_and_a_leak_links_to_its_line(page):
    odd = [Line(50 + at, name, 10, holds=9, function=name) for at, name in enumerate(ODD_NAMES)]
    links = page(lines=LINES + odd, source="/src/<i>.py").links
    ids = re.findall(r' id="(line-[^"]*)"', Path("report.html").read_text())
    assert {link[1:] for link in links if link.startswith("#line-")} == set(ids)
    with chromium() as browser:
        browser.open("report.html", "dark")
        for place in ("#samples .code", "#memory .code", "#source .code"):
            assert set(ODD_NAMES) <= set(browser.texts(place))
        assert "</script><b> (<i>.py:50)" in browser.texts("#stacks .flame button")
        browser.script("document.querySelector('.listing').open = false")
        assert browser.texts(".evidence a")[-2:] == ["Memory", "<i>.py:7"]
        browser.all(".evidence a")[-1].click()
        assert browser.one("tr:target .code").text == "keep()"
        assert browser.complaints() == []
