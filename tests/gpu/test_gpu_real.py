"""What needs NVIDIA's own parts: its headers, and a real GPU."""

import shlex

import pytest
from bench.gpu import HAS_GPU, TORCH_PYTHON

from support.gpu import HEADERS, Timed
from support.harness import PREFIX, PYTHON_PACKAGE, SOURCE, run

needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="this machine has no NVIDIA GPU")


def numbers(text):
    return {name: float(value) for name, value in map(str.split, text.splitlines())}


def test_our_declarations_and_the_test_tool_agree_with_the_headers(build, gpus):
    flags = "-isystem", HEADERS, f"-I{SOURCE}"
    program = build("gpu/programs/declarations.c", *flags, instrumented=False)
    done = run(program, env={"NVTX_INJECTION64_PATH": gpus.folder / "injection.so"})
    assert done.stdout == "push theirs\npop\n"


@needs_gpu
@pytest.mark.alone
@pytest.mark.timing
def test_times_agree_with_torch():
    script = SOURCE / "tests/bench/programs/gpu_torch.py"
    found = numbers(
        run(TORCH_PYTHON, script, env={"PYTHONPATH": PYTHON_PACKAGE}, timeout=300).stdout
    )
    for stream in ("default", "side"):
        assert found[f"ours_{stream}_ms"] == pytest.approx(found[f"torch_{stream}_ms"], rel=0.02)


@needs_gpu
@pytest.mark.alone
@pytest.mark.timing
def test_times_agree_with_a_cuda_program():
    ours = shlex.quote(str(PREFIX))
    flags = f"-I{ours}/include -L{ours}/lib -lscope_profiler -Xlinker -rpath={ours}/lib"
    run(
        "nvcc",
        SOURCE / "tests/gpu/programs/real.cu",
        "-o",
        "real",
        *shlex.split(flags),
        timeout=300,
    )
    theirs = numbers(run("scope-launch", "--gpu", "-o", "p.h5", "./real").stdout)
    timed = Timed()
    assert len(theirs) == 4 and "captured" not in timed.ms
    assert {name: timed.ms[name] for name in theirs} == pytest.approx(theirs, rel=0.02)
    assert timed.tables["gpu_devices"]["peak_device_bytes"].max() > 0
