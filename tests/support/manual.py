"""Reads the README and the pages under docs/ as GitHub does: blocks, links and anchors."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass

from support.harness import SOURCE

README = SOURCE / "README.md"
PAGES = [README, *sorted(SOURCE.glob("docs/*.md"))]
TUTORIAL = "tutorial.md"

_FENCED = re.compile(r"^( *)(```+|~~~+)(.*?)\n(.*?)^\1\2\n", re.MULTILINE | re.DOTALL)
_SPAN = re.compile(r"`([^`]+)`")


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    def is_named(self, name):
        """A name is the page, a colon, and the start of the block."""
        return f"{self.page}: {self.text.removeprefix('$ ')}".startswith(name)

    @property
    def commands(self):
        """Its shell lines. In a `console` block they follow a prompt, and the rest is output."""
        lines = self.text.replace("\\\n", " ").splitlines()
        if self.language == "console":
            lines = [line[2:] for line in lines if line.startswith("$ ")]
        return [line for line in lines if words_of(line)]


def words_of(line):
    """Operators such as `|` and `>` are words of their own."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def is_operator(word):
    return word != "" and not word.strip("();<>|&")


def blocks(*languages):
    """All of them, if no language is given."""
    found = []
    for page in PAGES:
        text = page.read_text()
        for match in _FENCED.finditer(text):
            line = text.count("\n", 0, match.start()) + 2
            found.append(Block(page.name, line, match[3], match[4]))
    return [block for block in found if not languages or block.language in languages]


def prose(page):
    return _FENCED.sub("", page.read_text())


def spans(page):
    """The code in its sentences and tables."""
    return [" ".join(span.replace("\\|", "|").split()) for span in _SPAN.findall(prose(page))]


def links(page):
    """Each relative link, as a path and an anchor, which may be empty."""
    targets = re.findall(r"\]\(([^)]*)\)", _SPAN.sub("code", prose(page)))
    parts = [target.partition("#") for target in targets if not re.match(r"\w+://", target)]
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in parts]


def anchors(page):
    seen, found = Counter(), set()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        slug = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
        seen[slug] += 1
    return found
