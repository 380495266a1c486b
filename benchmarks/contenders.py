"""Who takes part in a run: this checkout, any earlier commits of it, and the peers."""

import io
import subprocess
import sys
import tarfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import sklearn_foundations

OURS = "ours"
PACKAGE = sklearn_foundations.__name__
ROOT = Path(__file__).parents[1]
#: Kept between runs, and with it the compiled code of those commits.
COMMITS = ROOT / "build" / "commits"


@dataclass
class Run:
    versions: dict[str, ModuleType] = field(default_factory=lambda: {OURS: sklearn_foundations})
    has_peers: bool = True


RUN = Run()


def contenders(
    ours: Callable[[Any], Any], peers: Mapping[str, Any] | None = None, needs: str = "KernelSVC"
) -> dict[str, Any]:
    """Return, by label, what `ours` makes of each version that has the name it `needs`, then the peers."""
    own = {label: ours(package) for label, package in RUN.versions.items() if hasattr(package, needs)}
    return own | dict(peers if peers and RUN.has_peers else {})


def import_commit(revision: str) -> ModuleType:
    """Import the package as it was at a commit, under another name, so that both run in one process."""
    commit = _git("rev-parse", "--short=12", "--verify", f"{revision}^{{commit}}").decode().strip()
    name = f"{PACKAGE}_{commit}"
    with tarfile.open(fileobj=io.BytesIO(_git("archive", f"{commit}:{PACKAGE}"))) as archive:
        for member in archive:
            path = COMMITS / name / member.name
            if member.name.endswith(".py") and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read().replace(PACKAGE.encode(), name.encode()))
    sys.path.append(str(COMMITS))
    return import_module(name)


def _git(*arguments: str) -> bytes:
    return subprocess.check_output(["git", *arguments], cwd=ROOT)
