"""Who takes part in a run: this package, and the peers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

OURS = "ours"


@dataclass
class Run:
    has_peers: bool = True


RUN = Run()


def contenders(ours: Any, peers: Mapping[str, Any] | None = None) -> dict[str, Any]:
    return {OURS: ours} | dict(peers if peers and RUN.has_peers else {})
