"""Users' own feature arrays and label sequences as training data."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deepcnf.errors import InputError
from deepcnf.model import Chains
from deepcnf.model.engine import offsets_of
from deepcnf.training.data import Dataset, Source, Task, chunks, label_sets

LEAST_RANGE, LARGEST_VALUE = 0.25, 8.0
"""A feature within these bounds suits the initial weights, and is left as it is."""
MAX_LABEL_SETS = 1 << 16

Classes = dict[Hashable, list[Hashable]]
"""The labels of each track. Plain label sequences are the one track `None`."""


def read_features(X: Iterable[Any], width: int | None = None) -> list[NDArray[Any]]:
    """Check that each chain is an L × F array of numbers, without copying any that is."""
    if not isinstance(X, Iterable):
        raise InputError(f"X must be a list of L × F arrays, not {type(X).__name__}")
    arrays = []
    for k, chain in enumerate(X):
        try:
            array = np.asarray(chain)
            array = array.astype(np.float64) if array.dtype == object else array
        except (TypeError, ValueError):
            array = None
        if array is None or array.dtype.kind not in "biuf":
            raise InputError(f"X[{k}] is not an array of real numbers")
        if array.ndim != 2 or array.shape[1] != (width := width or array.shape[1]):
            raise InputError(
                f"X[{k}] has the shape {array.shape}, not (L, {width or 'F'}): "
                "X is a list of chains, each with a row a position"
            )
        arrays.append(array)
    return arrays


def read_labels(y: Iterable[Any], arrays: Sequence[NDArray[Any]]) -> list[dict[Hashable, Any]]:
    """Each chain's label lists by track, with choices as frozensets, checked against `arrays`."""
    if not isinstance(y, Iterable) or isinstance(y, Mapping):
        raise InputError("y must be a list with a label sequence, or a dict of them, a chain")
    if len(chains := list(y)) != len(arrays):
        raise InputError(f"X has {len(arrays)} chains, and y has {len(chains)}")
    result = []
    for k, (chain, array) in enumerate(zip(chains, arrays, strict=True)):
        tracks = chain if isinstance(chain, Mapping) else {None: chain}
        try:
            lists = {name: _hashable(row) for name, row in tracks.items() if row is not None}
        except TypeError:
            raise InputError(f"y[{k}] is not a sequence of hashable labels, sets or None") from None
        for row in lists.values():
            if len(row) != len(array):
                raise InputError(f"y[{k}] has {len(row)} labels for {len(array)} rows of X[{k}]")
        result.append(lists)
    return result


def _hashable(labels: Any) -> list[Any]:
    row = list(labels.tolist() if isinstance(labels, np.ndarray) else labels)
    with suppress(TypeError):
        hash(tuple(row))
        return row
    row = [frozenset(label) if isinstance(label, set) else label for label in row]
    hash(tuple(row))
    return row


def _distinct(labels: Sequence[dict[Hashable, Any]], name: Hashable) -> list[Any]:
    """A track's labels and choices, in order of appearance."""
    seen: dict[Any, None] = {}
    for chain in labels:
        seen |= dict.fromkeys(chain.get(name, ()))
    return [label for label in seen if label is not None]


def find_classes(labels: Sequence[dict[Hashable, Any]]) -> Classes:
    """The labels of each track: sorted, if they can be."""
    classes = {}
    for name in dict.fromkeys(name for chain in labels for name in chain):
        found: dict[Hashable, None] = {}
        for label in _distinct(labels, name):
            # A set's order differs from one process to the next.
            for one in sorted(label, key=repr) if isinstance(label, frozenset) else [label]:
                if one is None or (isinstance(one, float | np.floating) and np.isnan(one)):
                    raise InputError(f"{one} cannot be a label; None alone marks an unknown one")
                found[one.item() if isinstance(one, np.generic) else one] = None
        classes[name] = list(found)
        with suppress(TypeError):
            classes[name] = sorted(found)  # type: ignore[type-var]
    if not classes or not all(classes.values()):
        raise InputError("y has no labels to learn from, for one track or for all")
    if None in classes and len(classes) > 1:
        raise InputError("y mixes plain label sequences with dicts of tracks")
    return classes


@dataclass
class Scaling:
    """Features enter the network as (x − shift) × scale."""

    shift: NDArray[np.float64]
    scale: NDArray[np.float64]

    @classmethod
    def suit(cls, arrays: Sequence[NDArray[Any]]) -> Scaling:
        """Standardise the columns that are too large or too narrow to train on."""
        width, lengths = arrays[0].shape[1], np.array([len(array) for array in arrays])
        scaling = cls(np.zeros(width), np.ones(width))
        parts = chunks(lengths, width)
        rows = (scaling.chains(arrays[part], np.float64, part.start).features for part in parts)
        lows, highs = zip(*[(r.min(0), r.max(0)) for r in rows if len(r)], strict=True)
        low, high = np.min(lows, axis=0), np.max(highs, axis=0)
        bad = (np.maximum(high, -low) > LARGEST_VALUE) | (low < high) & (high - low < LEAST_RANGE)
        if bad.any():
            # Moments are taken on the unit interval, where they neither overflow nor cancel.
            low, span = low[bad], np.where(high > low, high - low, 1)[bad]
            units = ((np.concatenate(arrays[part])[:, bad] - low) / span for part in parts)
            mean, square = np.sum([(u.sum(0), (u * u).sum(0)) for u in units], 0) / lengths.sum()
            spread = np.sqrt(np.maximum(square - mean**2, 0))
            scaling.shift[bad] = low + span * mean
            scaling.scale[bad] = 1 / (span * np.where(spread > 0, spread, 1))
        return scaling

    def chains(self, arrays: Sequence[NDArray[Any]], dtype: Any, first: int = 0) -> Chains:
        """A batch of the chains that are not empty. `first` is the place of the first in X."""
        offsets = offsets_of(map(len, arrays))
        with np.errstate(over="ignore", invalid="ignore"):
            if self.shift.any() or (self.scale != 1).any():
                rows = np.concatenate(arrays, dtype=np.float64)
                rows -= self.shift
                rows = np.multiply(rows, self.scale, out=rows).astype(dtype, copy=False)
            else:
                rows = np.concatenate(arrays, dtype=dtype)
        if not np.isfinite(rows).all():
            chain = offsets.searchsorted(np.isfinite(rows).all(axis=1).argmin(), "right") - 1
            raise InputError(f"X[{first + chain}] holds NaN, infinity or a value too large to use")
        return Chains(rows, np.unique(offsets))


@dataclass
class Example:
    """A chain's features, and its row of `sets` at each position for each head."""

    features: NDArray[Any]
    codes: list[NDArray[np.uint16]]

    def __len__(self) -> int:
        return len(self.features)


class ArrayTask(Task):
    """Labelled arrays under known classes. `data` holds the chains that are not empty."""

    def __init__(
        self,
        arrays: Sequence[NDArray[Any]],
        labels: Sequence[dict[Hashable, Any]],
        classes: Classes,
        scaling: Scaling,
        dtype: Any,
    ) -> None:
        self.scaling, self.dtype = scaling, dtype
        self.names, self.weights = list(map(str, classes)), np.ones(len(classes))
        check_tracks(labels, classes)
        tables = {name: _code_table(labels, name, states) for name, states in classes.items()}
        self.sets = [sets for _, sets in tables.values()]
        examples = []
        for array, chain in zip(arrays, labels, strict=True):
            rows = ((codes, chain.get(n, [None] * len(array))) for n, (codes, _) in tables.items())
            heads = [np.fromiter(map(codes.get, row), np.uint16) for codes, row in rows]
            examples += [Example(array, heads)] if len(array) else []
        self.data = Dataset([Source(examples, range(len(examples)))])

    @property
    def width(self) -> int:
        return len(self.scaling.shift)

    def chains(self, examples: Sequence[Example], rng: np.random.Generator | None = None) -> Chains:
        return self.scaling.chains([example.features for example in examples], self.dtype)

    def codes(self, examples: Sequence[Example]) -> list[NDArray[np.uint16]]:
        heads = zip(*(example.codes for example in examples), strict=True)
        return [np.concatenate(head) for head in heads]


def check_tracks(labels: Sequence[dict[Hashable, Any]], classes: Classes) -> None:
    for k, chain in enumerate(labels):
        if chain.keys() - classes.keys():
            wanted = "a plain sequence" if None in classes else f"a dict with {list(classes)}"
            raise InputError(f"y[{k}] has a track that was not fitted; it should be {wanted}")


def _code_table(
    labels: Sequence[dict[Hashable, Any]], name: Hashable, states: list[Hashable]
) -> tuple[dict[Any, Any], NDArray[np.bool_]]:
    """A track's `sets`, and the row of it for each label, each choice and None."""
    index = {state: k for k, state in enumerate(states)}
    codes, choices = index | {None: len(states)}, []
    for label in _distinct(labels, name):
        members = label if isinstance(label, frozenset) else [label]
        if not members:
            raise InputError("y has an empty set, which allows no label; None allows any")
        if foreign := [member for member in members if member not in index]:
            raise InputError(f"y has the unknown label {foreign[0]!r}, which fit did not see")
        if isinstance(label, frozenset):
            codes[label] = len(codes)
            choices.append([index[member] for member in members])
    if len(codes) > MAX_LABEL_SETS:
        raise InputError(f"a track can have {MAX_LABEL_SETS:,} different labels and sets at most")
    return codes, label_sets(len(states), choices)
