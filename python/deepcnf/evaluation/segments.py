"""Segment overlap: SOV'99 (Zemla et al. 1999) and SOV_refine (Liu & Wang 2018, λ = 1).

With s a true segment and t a predicted segment of the same state that overlaps it,

    SOV = Σ_(s,t) len(s) (minov + δ) / maxov  /  Σ_s len(s) max(1, partners of s)

where minov is the length of their intersection and maxov of their union. The two scores differ
in the allowance δ. Chains lie end to end, as state numbers with offsets. A hole (a negative true
state) ends the true and the predicted segment alike, as the end of a chain does.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from deepcnf.evaluation.metrics import ratio

if TYPE_CHECKING:
    from numpy.typing import NDArray

HOLE = -1


class Segments(NamedTuple):
    """Maximal runs of one state within a chain, in order."""

    start: NDArray[np.intp]
    length: NDArray[np.intp]
    state: NDArray[Any]
    chain: NDArray[np.intp]

    def holding(self, positions: NDArray[np.intp]) -> NDArray[np.intp]:
        """The number of the segment at each position."""
        return self.start.searchsorted(positions, "right") - 1


def segments(states: NDArray[Any], offsets: NDArray[Any]) -> Segments:
    edges = np.ones(len(states) + 1, bool)
    edges[1:-1] = states[1:] != states[:-1]
    edges[offsets] = True
    bounds = np.flatnonzero(edges)
    start = bounds[:-1]
    return Segments(start, np.diff(bounds), states[start], offsets.searchsorted(start, "right") - 1)


class Overlap(NamedTuple):
    """For each chain, the numerators of the two scores and their common denominator."""

    sov: NDArray[Any]
    sov_refine: NDArray[Any]
    norm: NDArray[Any]


def overlap(true: NDArray[Any], predicted: NDArray[Any], offsets: NDArray[Any]) -> Overlap:
    def by_chain(chain: NDArray[Any], values: NDArray[Any] | None = None) -> NDArray[Any]:
        return np.bincount(chain, values, minlength=len(offsets) - 1)

    predicted = np.where(true == HOLE, HOLE, predicted)
    real, called = segments(true, offsets), segments(predicted, offsets)
    known = real.state != HOLE
    lengths = real.length * known

    # Each run of agreement is the intersection of exactly one pair (s, t).
    agreed = segments(np.where(true == predicted, true, HOLE), offsets)
    start, minov, _, chain = (column[agreed.state != HOLE] for column in agreed)
    s = real.holding(start)
    len_s, len_t = real.length[s], called.length[called.holding(start)]
    maxov = len_s + len_t - minov

    # δ = min(maxov − minov, minov, ⌊len(s) / 2⌋, ⌊len(t) / 2⌋)
    allowance = np.minimum.reduce([maxov - minov, minov, len_s // 2, len_t // 2])

    # δ = min(maxov − minov, δ_all len(s) / L · minov / maxov), δ_all = states / Σ_s (len(s) / L)²
    width = true.max(initial=0) + 1
    states = by_chain(np.unique((real.chain * width + real.state)[known]) // width)
    scale = ratio(states * by_chain(real.chain, lengths), by_chain(real.chain, lengths**2))
    refined = np.minimum(maxov - minov, scale[chain] * len_s * minov / maxov)

    partners = np.bincount(s, minlength=len(lengths))
    return Overlap(
        by_chain(chain, len_s * (minov + allowance) / maxov),
        by_chain(chain, len_s * (minov + refined) / maxov),
        by_chain(real.chain, lengths * np.maximum(partners, 1)),
    )
