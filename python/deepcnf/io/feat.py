"""The `.feat` files of the original DeepCNF trainer.

Each chain is its length, a line of features a residue, then an integer label a residue.
"""

import string
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from deepcnf.errors import InputError
from deepcnf.io.arrays import MAX_VALUES, Array
from deepcnf.io.sequences import too_long
from deepcnf.io.text import Text
from deepcnf.records import MAX_RESIDUES, UNKNOWN, Protein

# A label is the index of its letter, so that −1 is unknown.
_LETTERS = np.frombuffer((string.digits + string.ascii_letters + UNKNOWN).encode(), np.uint8)


def read_feat(text: Text) -> list[Protein]:
    """Chains of unknown residues, with the array `features` and the track `label`."""
    lines = ((number, line) for number, line in enumerate(text, 1) if not line.isspace())
    rest = (line for _, line in lines)
    proteins: list[Protein] = []
    for number, line in lines:
        id, origin = f"{text.stem}_{len(proteins) + 1}", f"{text.name}, line {number}"
        length = int(line.strip()) if len(line) < 100 and line.strip().isdecimal() else 0
        if length < 1:
            raise InputError(f"{origin}: expected the length of a chain")
        if length > MAX_RESIDUES:
            raise too_long(origin, id)
        features = _matrix(rest, length, origin, "features")
        labels = _matrix(rest, length, origin, "labels")
        if labels.shape[1] > 1 or not np.isin(labels, range(-1, len(_LETTERS) - 1)).all():
            raise InputError(f"{origin}: a label is not one integer from 0 to {len(_LETTERS) - 2}")
        if proteins and features.shape[1] != proteins[0].arrays["features"].shape[1]:
            raise InputError(f"{origin}: this chain has another number of features than the first")
        track = {"label": _LETTERS[labels.astype(int)].tobytes().decode()}
        proteins.append(Protein(id, "X" * length, track, {"features": features}, origin=origin))
    return proteins


def _matrix(lines: Iterator[str], length: int, origin: str, what: str) -> Array:
    problem = InputError(f"{origin}: expected {length} lines of {what}, each of as many numbers")
    first = next(lines, None)
    if first is None:
        raise problem
    width = len(first.split(None, MAX_VALUES // length))
    if length * width > MAX_VALUES:
        raise InputError(f"{origin}: the chain is over the limit of {MAX_VALUES:,} numbers")
    try:
        rows = chain([first], islice(lines, length - 1))
        values = np.loadtxt(rows, np.float32, comments=None, ndmin=2)
    except InputError:
        raise
    except ValueError:
        raise problem from None
    if len(values) != length or not np.isfinite(values).all():
        raise problem
    return values
