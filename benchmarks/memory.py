"""Peak resident memory, which counts the peers' C and C++ allocations as well as NumPy's."""

import ctypes
import math
import platform
from collections.abc import Callable
from pathlib import Path


def peak_growth_in_mib(work: Callable[[], float]) -> tuple[float, float]:
    """Return what `work` returns, and how far it raised the process's memory. Only Linux can tell."""
    if platform.libc_ver()[0] != "glibc":
        return work(), math.nan
    # Memory that earlier runs freed would otherwise be reused unseen.
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    # Writing 5 resets the peak: see proc_pid_clear_refs(5).
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_in_mib("VmRSS")
    result = work()
    return result, max(_status_in_mib("VmHWM") - before, 0.0)


def peak_in_mib() -> float:
    return _status_in_mib("VmHWM") if platform.system() == "Linux" else math.nan


def _status_in_mib(name: str) -> float:
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[name].split()[0]) / 1024
