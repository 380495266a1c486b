"""Strings and other sequences of tokens: checking them, and numbering their letters."""

from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations._inputs.missing import has_missing, refuse_missing
from sklearn_foundations._inputs.samples import is_two_dimensional


def require_sequences(samples: Samples, name: str) -> None:
    if not _holds_sequences(samples):
        raise ValueError(
            f"The kernel {name} needs one string or one list of tokens for each sample, but got a table of "
            f"shape {samples.shape}. Pass a list of them, or choose their column with OnColumns."
        )
    sequences = sequences_in(samples)
    strangers = _other_types(sequences, str | list | tuple)
    tokens = [] if strangers else list(chain(*(one for one in sequences if not isinstance(one, str))))
    strange_tokens = _other_types(tokens, str | Integral)
    if strangers or strange_tokens:
        refuse_missing([None if has_missing(one) else "" for one in sequences], "X")
        found = f"a sample of type {strangers[0]}" if strangers else f"a token of type {strange_tokens[0]}"
        raise ValueError(
            f"The kernel {name} needs strings, or lists of tokens that are strings or integers, but got "
            f"{found}. Convert them with str, or for numbers use a kernel such as RBF."
        )


def sequences_in(samples: Samples) -> list[Any]:
    """Return a string, a list or a tuple for each sample. A table of one column holds them in its cells."""
    if not isinstance(samples, list):
        array = np.asarray(samples)
        samples = (array if _has_token_rows(samples) else array.ravel()).tolist()
    return [np.asarray(one).tolist() if hasattr(one, "__array__") else one for one in samples]


def letters_of(sequences: list[Any]) -> tuple[Indices, Indices]:
    """Return a number for each token, one sequence after another, and the sequences' lengths."""
    lengths = np.fromiter(map(len, sequences), dtype=np.intp, count=len(sequences))
    if all(isinstance(one, str) for one in sequences):
        return np.frombuffer("".join(sequences).encode("utf-32-le", "surrogatepass"), dtype="<u4"), lengths
    tokens = list(chain(*sequences))
    numbers = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
    return np.fromiter(map(numbers.__getitem__, tokens), dtype=np.intp, count=len(tokens)), lengths


def _holds_sequences(samples: Samples) -> bool:
    if sparse.issparse(samples):
        return False
    return len(getattr(samples, "shape", ())) < 2 or samples.shape[1:] == (1,) or _has_token_rows(samples)


def _has_token_rows(samples: Samples) -> bool:
    is_table = isinstance(samples, np.ndarray) and is_two_dimensional(samples)
    return is_table and (samples.dtype.kind in "iu" or (samples.dtype.kind in "UO" and samples.shape[1] > 1))


def _other_types(values: list[Any], allowed: Any) -> list[str]:
    return sorted(kind.__name__ for kind in set(map(type, values)) if not issubclass(kind, allowed))
