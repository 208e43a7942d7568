"""Reads samples with plain h5py."""

from collections import Counter
from dataclasses import dataclass

from support.harness import SOURCE
from support.profile import Profile

PROGRAMS = SOURCE / "tests/sampling/programs"


def line_of(file, comment):
    """The line of a test program that ends with this comment."""
    endings = f"/* {comment} */", f"# {comment}"
    lines = (PROGRAMS / file).read_text().splitlines()
    (number,) = (at for at, line in enumerate(lines, 1) if line.endswith(endings))
    return number


@dataclass
class Sample:
    row: dict
    lane: dict
    path: tuple
    frames: list  # outermost first

    @property
    def seconds(self):
        return (self.row["python_ns"] + self.row["native_ns"] + self.row["system_ns"]) / 1e9

    @property
    def functions(self):
        return [frame["function"] for frame in self.frames]

    def is_at(self, file, comment):
        place = str(PROGRAMS / file), line_of(file, comment)
        return any((frame["file"], frame["line"]) == place for frame in self.frames)


class Sampled(Profile):
    def __init__(self, file="profiling_data.h5"):
        super().__init__(file)
        self.check()
        self.samples = list(map(self._sample, self.tables["samples"]))
        places = Counter((row["lane"], row["path"], row["stack"]) for row in self.tables["samples"])
        assert max(places.values(), default=1) == 1
        assert all(sample.lane["rank"] == sample.row["rank"] for sample in self.samples)

    def _sample(self, row):
        frames, stack = [], row["stack"]
        while stack >= 0:
            frames.append(self.tables["frames"][self.tables["stacks"][stack]["frame"]])
            stack = self.tables["stacks"][stack]["parent"]
        path = self.paths[row["path"]] if row["path"] >= 0 else ()
        return Sample(row, self.lanes[row["lane"]], path, frames[::-1])

    def at(self, file, comment):
        return [sample for sample in self.samples if sample.is_at(file, comment)]


def seconds(samples):
    return sum(sample.seconds for sample in samples)
