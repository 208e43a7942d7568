"""A stand-in."""

import threading

current = threading.local()


def _cuda_getCurrentRawStream(device):
    from . import cuda

    assert cuda._initialized
    return vars(current).get(device, 0)
