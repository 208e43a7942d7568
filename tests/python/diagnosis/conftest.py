import importlib

import pytest

JSON_SECTIONS = "findings", "overview", "tree"


@pytest.fixture(scope="module")
def analysis(sp):
    return importlib.import_module("scope_profiler.analysis")


@pytest.fixture
def diagnose(sp, analysis):
    def diagnose_and_show(job, **options):
        """Every finding must also get through the command, as text and as JSON."""
        file = job.write(**options)
        command = importlib.import_module("scope_profiler.cli")
        assert command.main(["inspect", file, "--sections", "findings"]) == 0
        assert command.main(["inspect", file, "--json", "--sections", *JSON_SECTIONS]) == 0
        return analysis.diagnose(sp.read_h5(file))

    return diagnose_and_show
