"""Whether a region gets its GPU time, and NVML its readings."""

from __future__ import annotations

from ..bench import PYTHON, Bench, Verdict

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
_NO_DEVICE = "error 100"


def check(bench: Bench) -> Verdict:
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
