"""What is measured on request: GPU times, and samples with their call stacks."""

from __future__ import annotations

from .bench import PYTHON, Bench, Verdict

# The profiler makes no context, so this does what a CUDA program would.
_CUDA_PROGRAM = """
import ctypes, sys, time
try:
    cuda = ctypes.CDLL("libcuda.so.1")
except OSError:
    sys.exit(print("no driver"))
context = ctypes.c_void_p()
error = (
    cuda.cuInit(0)
    or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    or cuda.cuCtxPushCurrent_v2(context)
)
if error:
    sys.exit(print("error", error))
profiler = ctypes.CDLL(None)
region = profiler.sp_region(b"probe")
profiler.sp_begin(region)
time.sleep(0.3)
profiler.sp_end(region)
cuda.cuCtxPopCurrent_v2(ctypes.byref(context))
cuda.cuDevicePrimaryCtxRelease_v2(0)
"""
_BUSY_PROGRAM = "import time\nwhile time.process_time() < 0.1: pass"
_NO_DEVICE = "error 100"


def check_gpu(bench: Bench) -> Verdict:
    trial = bench.launch("--gpu", *PYTHON, _CUDA_PROGRAM)
    answer = trial.stdout.strip()
    if answer == "no driver":
        return Verdict("skipped", "this node has no NVIDIA driver (libcuda.so.1)")
    if answer == _NO_DEVICE:
        remedy = "ask Slurm for one with --gpus, and look at CUDA_VISIBLE_DEVICES"
        return Verdict("limited", "the CUDA driver shows no device", remedy)
    if answer or trial.status != 0 or not trial.file.exists():
        remedy = "nvidia-smi shows the state of the driver"
        return Verdict("limited", f"CUDA does not start: {answer or trial.cause}", remedy)
    results = trial.read()
    notes = "; ".join(results.notes)
    if not results["probe"].has_gpu_timing:
        remedy = "install a driver for CUDA 12.0 or later"
        return Verdict("limited", f"a region got no GPU time: {notes}", remedy)
    devices = [device for device in results.gpu_devices if device["memory_bytes"]]
    if not devices:
        remedy = "put libnvidia-ml.so.1 on the library path; for Apptainer, use --nv"
        return Verdict("limited", "a region was timed, but NVML gave no readings", remedy)
    return Verdict("ok", f"a region was timed on {devices[0]['name']}, and NVML was read")


def check_sampling(bench: Bench) -> Verdict:
    bench.need("unwind.so", "call stacks", "build it again with --with-stacks")
    trial = bench.launch("--sample=250", *PYTHON, _BUSY_PROGRAM)
    remedy = "load the libunwind and libdw of this build"
    if trial.status != 0 or not trial.file.exists():
        return Verdict("limited", trial.cause, remedy)
    results = trial.read()
    if not results.samples or results.notes:
        return Verdict("limited", "; ".join(results.notes) or "no sample was taken", remedy)
    return Verdict("ok", f"{results.samples.count} samples were taken in 0.1 CPU seconds")
