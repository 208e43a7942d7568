"""A stand-in. `set_device`, `launch` and `new_stream` are not CuPy's."""

import contextlib
from types import SimpleNamespace

from simulation import sim

set_device = sim.sim_set_device
_streams = [SimpleNamespace(ptr=0)]


def get_current_stream(device_id=-1):
    return _streams[-1]


@contextlib.contextmanager
def new_stream():
    _streams.append(SimpleNamespace(ptr=sim.sim_create_stream(True)))
    yield _streams[-1].ptr
    _streams.pop()


def launch(milliseconds):
    sim.sim_launch(get_current_stream().ptr, milliseconds)
