"""The simulated GPUs of ../simulation.h, for Python."""

import ctypes

sim = ctypes.CDLL("libcuda.so.1")
sim.sim_create_stream.restype = ctypes.c_void_p
sim.sim_launch.argtypes = sim.sim_begin_capture.argtypes = [ctypes.c_void_p, ctypes.c_int]
sim.sim_hold.argtypes = [ctypes.c_void_p, ctypes.c_bool]
sim.sim_end_capture.argtypes = [ctypes.c_void_p]
