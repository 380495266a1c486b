"""Machine code on disk, kept so that a fault in the cache can cost only time.

Numba's own store keys on one source file, although compiled code holds its callees and constants from others.
It reads only from a folder that it could write to, has an index that two processes can overwrite, and lets a
damaged file or a full disk raise. Numba documents no way to change that, so this module alone uses its
internals.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

_NATIVE = Path(__file__).parent
_PACKAGE = _NATIVE.parent
# Read on import, since an upgrade may replace the files under a running process.
_SOURCES = b"".join(
    hashlib.sha256(path.read_bytes()).digest() for path in sorted(_NATIVE.rglob("[_a-z]*.py"))
)
_RELEASE = hashlib.sha256(_SOURCES + f"{numba.__version__} {np.__version__}".encode()).digest()


def folders() -> list[Path]:
    """Return where code is looked for. It is written to the first of them that takes it."""
    own = f"{_PACKAGE.name}_{hashlib.sha256(os.fsencode(_PACKAGE)).hexdigest()[:16]}"
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, own)]
    return [_PACKAGE / "__pycache__", Path(AppDirs("numba", appauthor=False).user_cache_dir, own)]


def write(name: str, content: bytes) -> Path:
    """Write a whole file or none, and return its path."""
    for folder in folders():
        unfinished = folder / f"{uuid.uuid4().hex}.tmp"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(content)
            return unfinished.replace(folder / name)
        except OSError:
            with suppress(OSError):
                unfinished.unlink()
    raise OSError(f"Cannot write to {' or '.join(map(str, folders()))}. Name a folder in NUMBA_CACHE_DIR.")


class _Cache(NullCache):
    """A file for each signature and processor, with no index. Its checksum must fit its code and release.

    Whatever goes wrong in reading or writing, the function is compiled as if there were no cache.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = self._name(signature, context.codegen())
        for folder in folders():
            with suppress(Exception):
                stored = (folder / name).read_bytes()
                checksum = stored[: len(_RELEASE)]
                code = stored[len(_RELEASE) :]
                if checksum == _checksum(name, code):
                    return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            # Such code would hold addresses of this process.
            if not compiled.library.has_dynamic_globals:
                name = self._name(signature, compiled.codegen)
                code = dumps(compiled._reduce())
                write(name, _checksum(name, code) + code)

    def _name(self, signature: Any, codegen: Any) -> str:
        key = f"{self._function.__module__} {signature} {codegen.magic_tuple()} {sys.version}"
        return f"{self._function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc"


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(_RELEASE + name.encode() + code).digest()


def keep_on_disk(dispatcher: Any) -> None:
    """Cache a compiled function, if its sources can be read."""
    if _SOURCES and not numba.config.DISABLE_JIT:
        dispatcher._cache = _Cache(dispatcher.py_func)
