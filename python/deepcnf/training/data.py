"""Training data, whatever its kind: how it is encoded, weighted and sampled."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deepcnf.model import Chains, Labels
from deepcnf.model.predictor import BATCH_FEATURES

CHUNK_RESIDUES = 1 << 15
"""The engine sees this much of a large set at once, which bounds memory."""


class Task(ABC):
    """Turns examples, which are anything with a length, into the engine's batches.

    `names` has a name for each head and `weights` a factor for its loss. In `sets[h]`, as in
    `Labels`, row k below the number of states K allows state k alone, and row K allows all.
    The transitions of the heads in `plain` are not trained.
    """

    names: Sequence[str]
    weights: NDArray[np.float64]
    sets: Sequence[NDArray[np.bool_]]
    plain: Sequence[int] = ()

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of features."""

    @abstractmethod
    def chains(self, examples: Sequence[Any], rng: np.random.Generator | None = None) -> Chains:
        """The features. With `rng` they are for a training step, and may be varied."""

    @abstractmethod
    def codes(self, examples: Sequence[Any]) -> list[NDArray[np.uint16]]:
        """For each head, the row of `sets` at each residue."""

    def is_labelled(self, example: Any) -> bool:
        """Whether it has a label to learn from, and so to be scored on."""
        return True

    def labels(self, examples: Sequence[Any], shares: NDArray[Any] | None = None) -> Labels:
        """`shares` multiply the examples' losses."""
        weights = np.outer(np.ones(len(examples)) if shares is None else shares, self.weights)
        return Labels(self.codes(examples), self.sets, weights)

    @property
    def states(self) -> tuple[int, ...]:
        return tuple(sets.shape[1] for sets in self.sets)


def label_sets(states: int, choices: Sequence[Sequence[int]]) -> NDArray[np.bool_]:
    """A head's `sets`: each state, then all of them, then each of `choices`."""
    sets = np.eye(states + 1 + len(choices), states, dtype=np.bool_)
    for row, choice in zip(sets[states:], [range(states), *choices], strict=True):
        row[list(choice)] = True
    return sets


class Source(NamedTuple):
    """Examples with the family of each. An epoch draws from each family `weight` times."""

    examples: Sequence[Any]
    families: Sequence[Hashable]
    weight: float = 1.0

    def where(self, keep: Callable[[Any], bool]) -> Source:
        """The examples whose family passes `keep`."""
        kept = [k for k, family in enumerate(self.families) if keep(family)]
        examples, families = ([column[k] for k in kept] for column in self[:2])
        return Source(examples, families, self.weight)


def split(lengths: NDArray[Any], size: float) -> list[slice]:
    """Cut a run of chains into pieces of about `size` residues each."""
    ends = np.cumsum(lengths)
    if not ends.size:
        return []
    marks = np.linspace(0, ends[-1], max(1, round(ends[-1] / size)) + 1)[1:-1]
    cuts = sorted({0, *np.searchsorted(ends - lengths / 2, marks).tolist(), len(ends)})
    return list(map(slice, cuts, cuts[1:]))


def chunks(lengths: NDArray[Any], width: int, residues: int = CHUNK_RESIDUES) -> list[slice]:
    """Pieces small enough to encode at once."""
    return split(lengths, min(residues, BATCH_FEATURES // width))


class Dataset:
    """The examples of several sources.

    `shares[k]` is how often an epoch draws example k on average, and `residues` the mean size of
    an epoch. A full-batch loss weights by `shares`, so both optimisers minimise the same thing.
    """

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self.examples: list[Any] = []
        sizes: list[int] = []
        draws: list[float] = []
        for source in sources:
            members: dict[Hashable, list[Any]] = {}
            for example, family in zip(source.examples, source.families, strict=True):
                members.setdefault(family, []).append(example)
            self.examples += [example for family in members.values() for example in family]
            sizes += map(len, members.values())
            draws += [source.weight] * len(members)
        self._sizes, self._draws = np.array(sizes, np.int64), np.array(draws, np.float64)
        self.lengths = np.array([len(example) for example in self.examples], np.int64)
        self.shares = np.repeat(self._draws / self._sizes, self._sizes)
        self.residues = float((self.shares * self.lengths).sum())

    def __len__(self) -> int:
        return len(self.examples)

    def families(self, task: Task) -> list[Hashable]:
        """Those that have labels."""
        pairs = (pair for source in self.sources for pair in zip(*source[:2], strict=True))
        return list(dict.fromkeys(family for example, family in pairs if task.is_labelled(example)))

    def where(self, keep: Callable[[Any], bool]) -> Dataset:
        return Dataset([source.where(keep) for source in self.sources])

    def epoch(self, rng: np.random.Generator) -> NDArray[np.int64]:
        """The indices of a random member of each family, for each of its draws, shuffled."""
        counts = (self._draws + rng.random(len(self._draws))).astype(np.int64)
        firsts = np.repeat(np.cumsum(self._sizes) - self._sizes, counts)
        return rng.permutation(firsts + rng.integers(np.repeat(self._sizes, counts)))

    def batches(self, task: Task) -> Iterator[tuple[Chains, Labels]]:
        """Every example once, encoded a chunk at a time."""
        for part in chunks(self.lengths, task.width):
            examples = self.examples[part]
            yield task.chains(examples), task.labels(examples, self.shares[part])
