"""The Pythons that the manual and the metadata claim are those that the tests run."""

import re

from support.harness import SOURCE
from support.pythons import OLD_VERSIONS, VERSIONS


def test_the_manual_names_the_ranges_that_are_tested():
    text = " ".join(page.read_text() for page in [SOURCE / "README.md", *SOURCE.glob("docs/*.md")])
    claimed = set(re.findall(r"Python\s+(3\.\d+)\s+to\s+(3\.\d+)", text))
    recording, old = (VERSIONS[0], VERSIONS[-1]), (OLD_VERSIONS[0], OLD_VERSIONS[-1])
    assert recording in claimed and claimed <= {recording, old}


def test_pip_accepts_no_python_older_than_is_tested():
    metadata = (SOURCE / "python/packaging/METADATA.in").read_text()
    assert f"Requires-Python: >={VERSIONS[0]}\n" in metadata
