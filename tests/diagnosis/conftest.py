import importlib
from unittest import mock

import pytest

from support.commands import command

JSON_SECTIONS = "findings", "overview", "tree"


@pytest.fixture(scope="module")
def analysis(sp):
    return importlib.import_module("scope_profiler.analysis")


@pytest.fixture
def diagnose(sp, analysis):
    def diagnose_and_show(job, **options):
        """Every finding must also get through the command, as text and as JSON."""
        file = job.write(**options)
        diagnosis = analysis.diagnose(sp.read_h5(file))
        with mock.patch("scope_profiler.views.run.diagnose", return_value=diagnosis):
            command("inspect", file, "--sections", "findings")
            assert command("inspect", file, "--json", "--sections", *JSON_SECTIONS).json
        return diagnosis

    return diagnose_and_show
