"""skl2onnx's options, which its scope and its container each file under a model's type or id."""

from typing import Any


def options_of(holder: Any, model: Any) -> dict[str, Any]:
    given = holder.options or {}
    return {**given.get(type(model), {}), **given.get(id(model), {})}


def set_options(holder: Any, model: Any, options: dict[str, Any]) -> None:
    """The holder's dictionary may be the user's, so it is replaced and not changed."""
    holder.options = {**(holder.options or {}), id(model): options}
