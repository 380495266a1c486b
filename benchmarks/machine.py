"""What the figures were measured on."""

import os
import platform
from importlib.metadata import version

from cpuinfo import get_cpu_info
from joblib import cpu_count

PACKAGES = ("scikit-learn", "numpy", "scipy", "numba")


def describe_machine() -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    lines = [
        f"{get_cpu_info()['brand_raw']}, {cpu_count()} cores; Python {platform.python_version()}, {versions}"
    ]
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        if name in os.environ:
            lines.append(f"{name} is set, and may hold BLAS to an older processor. `make bench` unsets it.")
    return "\n".join(lines)
