"""Scores on held-out data, and the calibration that they guide."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from deepcnf.model import Network, Runtime
from deepcnf.training.data import Dataset, Task
from deepcnf.training.weights import Weights

SCALES = np.linspace(0.6, 1.2, 13)
"""The factors that calibration chooses from."""


def _totals(network: Network, task: Task, data: Dataset) -> NDArray[np.float64]:
    """Rows of each head's loss, labelled residues, right labels, and labels of a single state."""
    totals = np.zeros((len(task.names), 4))
    for chains, labels in data.batches(task):
        heads = zip(totals, network.decode(chains), labels.codes, labels.sets, strict=True)
        for total, decoded, codes, sets in heads:
            states = sets.shape[1]
            allowed = (decoded.probabilities * sets[codes]).sum(axis=1)[codes != states]
            loss = -np.log(np.maximum(allowed, 1e-30)).sum(dtype=np.float64)
            total += loss, allowed.size, (decoded.states == codes).sum(), (codes < states).sum()
    return totals.T


def validate(network: Network, task: Task, data: Dataset) -> dict[str, Any]:
    """The mean of −log P(label) over labelled residues, and each track's accuracy in percent.

    The loss is taken from the marginals, since they decide the labels and are what users see,
    and weights tracks as training does. Accuracy counts the labels that name a single state.
    """
    losses, labelled, right, exact = _totals(network, task, data)
    accuracy = zip(task.names, right.tolist(), exact.tolist(), strict=True)
    return {
        "validation_loss": float((task.weights * losses).sum() / (task.weights * labelled).sum()),
        "accuracy": {name: 100 * hits / count for name, hits, count in accuracy if count},
    }


def calibrate(weights: Weights, task: Task, data: Dataset, runtime: Runtime) -> Weights:
    """Scale each head's scores by the factor with its least loss; 1 if `data` has no labels for it.

    Transitions stay as they are. They set the lengths of segments, which are not what overfits.
    """

    def scaled(factors: NDArray[Any]) -> Weights:
        result = Weights(weights.architecture, weights.vector.copy())
        for index, factor in enumerate(factors):
            for array in result.head(index)[:2]:
                array *= factor
        return result

    trials = (Network(*scaled(np.full(len(task.names), scale)), runtime) for scale in SCALES)
    losses = np.array([_totals(network, task, data)[0] for network in trials])
    return scaled(np.where(losses.any(axis=0), SCALES[losses.argmin(axis=0)], 1))
