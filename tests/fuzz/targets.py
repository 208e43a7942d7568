"""Builds and runs the libFuzzer targets, under ASan and UBSan."""

import re
import struct
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

from support.harness import SOURCE
from support.sanitized import sources_of

_CHECKS = ["-fsanitize=fuzzer-no-link,address,undefined", "-fno-sanitize-recover=all"]


def _packed(rank):
    """See run_folder.h."""
    files = [*rank.glob("*.journal"), next(rank.glob("*.events"), None), rank.parent / "manifest"]
    pieces = []
    for number, content in enumerate(file.read_bytes() if file else b"" for file in files):
        lines = [content[at : at + 64] for at in range(0, len(content), 64)]
        used = bytes(any(line) or at == len(lines) - 1 for at, line in enumerate(lines))
        for span in re.finditer(b"\1{1,1000}", used):
            piece = b"".join(lines[span.start() : span.end()])
            pieces.append(struct.pack("<BHH", number, span.start(), len(piece)) + piece)
    return b"".join(pieces)


def _journals():
    ranks = sorted(SOURCE.glob("tests/formats/*/*.journal/*/rank-*"))
    return [_packed(rank) for rank in ranks if len(list(rank.glob("*.journal"))) == 1]


def _groups():
    return [path.read_bytes() for path in sorted(SOURCE.glob("counters/groups/*.txt"))]


def _command_lines():
    files = [SOURCE / "runtime/base/options.c", *SOURCE.glob("runtime/modules/*/description.c")]
    code = "".join(file.read_text() for file in sorted(files))
    names = re.findall(r'{"([a-z-]+)", (?:\S+, SP_OPTION|.help)', code)
    return [f"--{name}=1\n-qo\n%j-%x.h5\n--max-size\n2G\n--\napp".encode() for name in names]


# Its sources, and what gives its first inputs.
TARGETS = {
    "formula": (["counters/formula.c"], lambda: [b"1.0E-06*max(PMC0,MBOX0C1)/time-inverseClock"]),
    "group": (sources_of("libformula_la") + sources_of("libcounting_la"), _groups),
    "options": (["slurm/launch/arguments.c", "slurm/launch/announce.c"], _command_lines),
    "cpu_lists": (sources_of("libplacement_la"), lambda: [b"0-3,8 2,9-11", b"0x0F,0xf0", b"4, 2"]),
    "slurm_tasks": ([], lambda: [b"2(x3),1"]),
    "journal": ([*sources_of("libjournal_la"), "tests/fuzz/run_folder.c"], _journals),
}


class Fuzzers:
    """Programs, inputs and findings go into `build`/fuzz."""

    def __init__(self, build):
        self.folder = build / "fuzz"
        self.folder.mkdir(exist_ok=True)
        self._flags = ["-std=c11", "-O1", "-g", f"-I{SOURCE}", f"-I{build}"]
        self._flags += ["-include", build / "config.h"]
        self._flags += [f'-DSP_{name}=".."' for name in ("BIN_TO_LIB", "LIB_TO_BIN", "LIB_TO_DATA")]
        self._build_id = str(build.resolve() / "build_id.c")
        self._objects = {}

    def _compile(self, source):
        if source not in self._objects:
            file = self.folder / (source.replace("/", "-") + ".o")
            command = ["clang", *self._flags, *_CHECKS, "-c", SOURCE / source, "-o", file]
            subprocess.run(command, check=True, timeout=300)
            self._objects[source] = file
        return self._objects[source]

    def _build(self, name):
        sources = [f"tests/fuzz/{name}.c", *TARGETS[name][0], *sources_of("libbase_la")]
        with ThreadPoolExecutor(2) as pool:
            objects = list(pool.map(self._compile, [*sources, self._build_id]))
        program = self.folder / name
        link = ["clang", *_CHECKS, "-fsanitize=fuzzer", *objects, "-lhwloc", "-o", program]
        subprocess.run(link, check=True, timeout=300)
        return program

    def run(self, name, inputs, *options, timeout):
        """`inputs` is the folder that the fuzzer adds to. Returns the finished process."""
        inputs.mkdir(exist_ok=True)
        for number, content in enumerate(TARGETS[name][1]()):
            (inputs / f"first-{number}").write_bytes(content)
        limits = ["-timeout=25", f"-artifact_prefix={self.folder}/{name}-", "-print_final_stats=1"]
        command = [self._build(name), *limits, *options, inputs]
        with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
            return subprocess.run(
                command, cwd=scratch, capture_output=True, errors="replace", timeout=timeout
            )
