"""A stand-in. `launch` and `new_stream` are not PyTorch's."""

import contextlib

from simulation import sim

from . import _C

_initialized = False
_device = 0


def set_device(device):
    global _initialized, _device
    sim.sim_set_device(device)
    _initialized, _device = True, device


@contextlib.contextmanager
def new_stream():
    stream = vars(_C.current)[_device] = sim.sim_create_stream(False)
    yield stream
    del vars(_C.current)[_device]


def launch(milliseconds):
    sim.sim_launch(_C._cuda_getCurrentRawStream(_device), milliseconds)
