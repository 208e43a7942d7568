"""The report in Chromium, offline. No test may leave a console error or a request behind."""

from pathlib import Path

import pytest
from selenium.webdriver import ActionChains, Keys

from support.browser import chromium
from support.commands import command
from support.constructed import Job, write_large_job
from support.harness import mpirun, run
from support.profile import ROOT
from support.reports import ODD_NAMES, solver
from support.workload import FILE, launch, region, work

NAMES = "#tree td.name"
IN_ORDER = [ROOT, "step", "matvec", "precond", "MPI_Allreduce"]
CANVAS = "#timeline canvas"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(sp, browser):
    def show(*words, theme="light"):
        command("report", *words)
        browser.open("report.html", theme)
        return browser

    yield show
    assert browser.complaints() == []


@pytest.fixture
def one_rank(show):
    """Has no plotly chart, so it loads quickly."""
    return show(solver().write(), "--ranks", 2)


def plotted(page, section, member, chart=0):
    plot = page.all(f"#{section} .chart > .plot")[chart]
    return page.script(f"return arguments[0].{member}", plot)


def pixel(page, x, y):
    """At these fractions of the timeline's width and height."""
    code = """
        const [canvas, x, y] = arguments;
        const at = [x * canvas.width, y * canvas.height].map(Math.floor);
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(canvas, -at[0], -at[1]);
        return `rgb(${copy.getImageData(0, 0, 1, 1).data.slice(0, 3).join(", ")})`;
    """
    return page.script(code, page.one(CANVAS), x, y)


def legend_color(page, name):
    button = page.all("#timeline .legend button")[
        page.texts("#timeline .legend button").index(name)
    ]
    return page.script("return arguments[0].firstChild.style.background", button)


def test_errors_and_requests_are_noticed(browser):
    Path("bad.html").write_text("<img src='absent.png'><script>undefinedName</script>")
    browser.open("bad.html")
    complaints = " ".join(browser.complaints())
    assert "undefinedName" in complaints and "requested file:" in complaints


def test_sorting_keeps_callees_under_their_callers(one_rank):
    page = one_rank
    assert page.texts(NAMES) == IN_ORDER
    time = page.all("#tree th")[2]
    time.click()
    assert page.texts(NAMES) == [ROOT, "step", "precond", "matvec", "MPI_Allreduce"]
    time.click()
    assert page.texts(NAMES) == [ROOT, "step", "MPI_Allreduce", "matvec", "precond"]
    assert time.get_attribute("aria-sort") == "ascending"
    time.click()
    assert page.texts(NAMES) == IN_ORDER
    page.one("#tree th button").send_keys(Keys.ENTER)
    assert page.texts(NAMES) == [ROOT, "step", "matvec", "MPI_Allreduce", "precond"]


def test_search_shows_matches_with_their_callers(one_rank):
    page = one_rank
    page.one("[data-fold=true]").click()
    assert page.texts(NAMES) == [ROOT, "step"]
    page.press("/", "PREC")
    assert page.texts(NAMES) == [ROOT, "step", "precond"]
    assert page.texts("#tree output") == ["1 of 5 paths"]
    page.press("x")
    assert page.texts(NAMES) == []
    page.press(Keys.BACKSPACE * 5)
    assert page.texts(NAMES) == IN_ORDER


def test_the_keyboard_reaches_and_steers_every_view(one_rank):
    page = one_rank

    def tab_to(selector):
        for _ in range(60):
            page.press(Keys.TAB)
            if page.script("return document.activeElement.matches(arguments[0])", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#tree tbody tr")
    page.press(Keys.DOWN, Keys.LEFT)
    assert page.texts(NAMES) == [ROOT, "step"]
    page.press(Keys.RIGHT, Keys.END)
    assert page.focus.text.startswith("MPI_Allreduce")

    tab_to(".flame button")
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert page.texts(".flame button") == [ROOT, "step", "matvec"]
    assert page.focus.size["width"] == pytest.approx(page.one(".flame").size["width"], abs=1)
    assert page.texts("#flame output") == ["matvec: 34.4%, 210 ms, own 210 ms, 10 calls"]
    page.press(Keys.ESCAPE)
    assert page.focus.size["width"] == pytest.approx(
        page.one(".flame").size["width"] * 21 / 61, abs=1
    )

    tab_to(CANVAS)
    page.press("+", Keys.LEFT, Keys.LEFT, Keys.LEFT, Keys.DOWN * 3)
    readout = ["0 ms to 305 ms", "rank 2: precond: 66%, matvec: 34%"]
    assert page.texts("#timeline output") == readout
    page.press("0")
    assert page.texts("#timeline output") == ["0 ms to 610 ms", ""]


def test_dragging_zooms_the_timeline_and_pointing_names_the_call(one_rank):
    page, canvas = one_rank, one_rank.one(CANVAS)
    page.script("arguments[0].scrollIntoView({block: 'center'})", canvas)
    lowest = canvas.size["height"] // 2 - 8
    pointer = ActionChains(page.driver, duration=0)
    pointer.move_to_element_with_offset(canvas, -30, lowest).click_and_hold()
    pointer.move_by_offset(10, 0).release().move_by_offset(5, 0).perform()
    start, end = (float(word) for word in page.texts("#timeline .window")[0].split()[::3])
    assert 265 < start < end < 305 and end - start == pytest.approx(5.5, abs=1)
    assert page.texts("#tooltip")[0].endswith("\nprecond: 40.0 ms from 265 ms")
    assert pixel(page, 0.5, 0.9) == legend_color(page, "precond")


def test_a_finding_leads_to_its_evidence_in_both_themes(show):
    page = show(solver().write(), theme="dark")
    assert plotted(page, "ranks", "data[0].z")[3] == pytest.approx([100, 100, 400, 100])
    waiting, slow = (0.975, 0.17), (0.975, 0.59)
    assert pixel(page, *waiting) == legend_color(page, "MPI_Allreduce")

    links = dict(zip(page.texts(".evidence a"), page.all(".evidence a"), strict=True))
    assert list(links) == ["Rank heatmap", "Timeline", "Call tree"]
    links["Timeline"].click()
    page.settle()
    assert page.focus.get_attribute("id") == "timeline"
    assert page.texts("#tree .marked .name") == page.texts("[aria-pressed=true]") == ["precond"]
    assert pixel(page, *slow) == legend_color(page, "precond")
    assert pixel(page, *waiting) != legend_color(page, "MPI_Allreduce")
    assert plotted(page, "ranks", "layout.shapes[0].y0") == 2.5

    assert plotted(page, "ranks", "layout.paper_bgcolor") == "#191f28"
    page.one("#theme").click()
    page.one("#ranks select").send_keys(Keys.DOWN)
    page.settle()
    assert plotted(page, "ranks", "layout.paper_bgcolor") == "#fff"
    assert plotted(page, "ranks", "data[0].z")[3] == pytest.approx([-75, -75, 225, -75])


def odd_job(size):
    job = Job(size, host=ODD_NAMES[0])
    job.metadata |= {"label": f"{ODD_NAMES[0]}{size}", "command": "\x1b[2J<img src=x>"}
    for _ in range(4):
        for name in ODD_NAMES:
            job.work(name, [400 if name == ODD_NAMES[0] else 100] + [100] * (size - 1))
        job.collective()
    return job.write(f"{size}.h5")


def test_names_stay_text(show):
    page = show(odd_job(3))
    assert page.texts("h1") == [f"{ODD_NAMES[0]}3"] and page.driver.title.startswith(ODD_NAMES[0])
    assert page.texts(".subtitle") == ["\\x1b[2J<img src=x>"]
    assert f"in {ODD_NAMES[0]}," in page.texts(".findings h3")[0]
    for place in NAMES, ".flame button", "#efficiency td", "#ranks .ytick text":
        assert set(ODD_NAMES) <= set(page.texts(place)), place
    page.one(CANVAS).send_keys(Keys.DOWN)
    assert f"rank 0: {ODD_NAMES[0]}: 33%" in page.texts("#timeline .readout")[0]
    page.script("Plotly.Fx.hover(arguments[0], {xval: 0, yval: 8})", page.one("#ranks .plot"))
    page.until(lambda: page.texts("#ranks .hovertext .line"))
    assert page.texts("#ranks .hovertext .line")[0] == ODD_NAMES[7]


def test_names_stay_text_in_a_comparison(show):
    page = show(odd_job(1), odd_job(2))
    assert set(ODD_NAMES) <= set(page.texts("#regions td"))
    for section in "regions", "scaling":
        assert set(ODD_NAMES[:7]) <= set(page.texts(f"#{section} .legendtext"))
    page.one("#runs a").click()
    page.until(lambda: page.texts("h1") == [f"{ODD_NAMES[0]}1"])
    page.settle()


def test_a_large_run_is_binned_and_says_so(show):
    page = show(write_large_job("large.h5", 1024, 8))
    assert "A row is the mean of up to 4 neighbouring ranks." in page.texts("#timeline .notes li")
    assert "1,024 ranks in bins of 4." in page.texts("#ranks .notes li")
    page.one(CANVAS).send_keys(Keys.DOWN)
    assert page.texts("#timeline .readout") == ["ranks 0-3: MPI_Barrier: 66%, refine: 34%"]
    page.press("+" * 9)
    assert page.texts("#timeline .window") == ["15.875 ms to 16.125 ms"]


def test_the_messages_of_a_real_job(show, build):
    program = build("diagnosis/programs/solver.c", compiler="mpicc")
    run(*mpirun(2), *launch("-q", program, "none", "sleep"))
    page = show(FILE)
    assert plotted(page, "communication", "data[0].z") == [[None, None], [64, None]]
    assert plotted(page, "communication", "data[0].y", chart=1)[13] == 16
    assert {"matvec", "precond", "MPI_Allreduce"} <= set(page.texts("#timeline .legend button"))


def test_a_killed_rank_is_shown_in_its_open_call(show, build):
    steps = [*region("step", "spin", 1), "begin", "stuck", *region("inner", "spin", 1), "kill"]
    run(*launch(build("counters/programs/workload.c"), *steps), status=-9)
    page = show(FILE)
    assert page.texts(".findings h3") == ["Dead ranks: rank 0 stopped in stuck"]
    assert page.texts("#tree .bad") == ["0 + 1 open"] * 2
    page.one(CANVAS).send_keys(Keys.DOWN)
    assert page.texts("#timeline .readout")[0].endswith("never ended")


def test_one_dead_rank_of_many_has_a_mark_taller_than_its_row(show):
    job = Job(128)
    job.work("a", [5 if rank == 64 else 10 for rank in range(128)])
    page = show(job.write(dead=[64]))
    code = """
        const { width, height } = arguments[0];
        const context = arguments[0].getContext("2d");
        const { data } = context.getImageData(width / 2, 0, width / 4, height);
        const text = channels(themeColor("--text"));
        const rows = new Set();
        for (let at = 0; at < data.length; at += 4) {
            const isText = data[at + 3] && text.every((value, part) => value === data[at + part]);
            if (isText) rows.add(Math.floor(at / 4 / Math.floor(width / 4)));
        }
        return rows.size;
    """
    assert 12 <= page.script(code, page.one(CANVAS)) <= 14


_GROUP = """SHORT Flops and memory
EVENTSET
PMC2 RETIRED_SSE_AVX_FLOPS_ALL
PMC3 MERGE
DFC0 DRAM_CHANNEL_0
METRICS
DP [MFLOP/s] 1.0E-06*PMC2/time
Memory bandwidth [MBytes/s] 1.0E-06*DFC0*64.0/time
LONG
-
"""


def test_counters_and_roofline_from_likwid_on_the_simulated_pmu(show, build, pmu):
    (folder := pmu.folder / ".likwid/groups/zen3").mkdir(parents=True)
    (folder / "ROOF.txt").write_text(_GROUP)
    steps = region("triad", *work(0, 0, 8_000_000), "memory", 1_000_000, "spin", 5)
    steps += region("dgemm", *work(0, 0, 64_000_000), "memory", 125_000, "spin", 5)
    options = "--counters", "likwid", "--likwid-access", "direct", "-g", "ROOF"
    run(*launch(*options, build("counters/programs/workload.c"), *steps), env=pmu.environment())
    page = show(FILE, "--peak-flops", 40, "--peak-bandwidth", 20)
    assert {"8,000,000", "64,000,000", "125,000"} <= set(page.texts("#counters td"))
    roof, *points = plotted(page, "roofline", "data")
    assert (roof["x"][1], roof["y"][1:]) == (2, [40, 40])
    intensities = {point["name"]: point["x"][0] for point in points}
    assert intensities == pytest.approx({ROOT: 1, "triad": 1 / 8, "dgemm": 8})
