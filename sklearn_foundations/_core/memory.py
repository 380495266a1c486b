"""Memory that is used again, because fresh memory can cost as much to touch as its values do to compute."""

import threading

import numpy as np
from numpy.typing import DTypeLike

from sklearn_foundations._core.types import Reals

#: A line of the processor's cache, in bytes. A load that spans two takes twice as long.
ALIGNMENT = 64


class Scratch(threading.local):
    """Serves one array after another. Each thread has its own."""

    def __init__(self) -> None:
        self._bytes = np.empty(0, np.uint8)

    def array(self, height: int, width: int, dtype: DTypeLike) -> Reals:
        """Return an array that takes the place of the last one."""
        n_bytes = height * width * np.dtype(dtype).itemsize
        if len(self._bytes) < n_bytes:
            del self._bytes
            memory = np.empty(n_bytes + ALIGNMENT, np.uint8)
            self._bytes = memory[-memory.ctypes.data % ALIGNMENT :]
        return self._bytes[:n_bytes].view(dtype).reshape(height, width)
