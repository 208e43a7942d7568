"""A LIKWID that counts through perf_event. Debian's does not, so this one is a stand-in."""

from support.harness import BUILD, SOURCE, run


def test_an_event_counts_as_opened_only_by_a_descriptor_of_its_own(build):
    ours = [f"-I{SOURCE}", SOURCE / "counters/likwid/perf.c", BUILD / ".libs/libcounting.a"]
    program = build("counters/programs/perf_likwid.c", *ours, "-llikwid", "-lm", instrumented=False)
    assert run(program, "nafn").stdout.split() == ["0", "2", "1", "0"]
