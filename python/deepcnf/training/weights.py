"""Weights before and after training: starting points, transfer between networks, and heads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deepcnf.model import Architecture
from deepcnf.training.data import Dataset, Task

SAMPLED_CHAINS = 2000


class Weights(NamedTuple):
    """A flat parameter vector with its layout."""

    architecture: Architecture
    vector: NDArray[Any]

    def head(self, index: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """Writable views of a head's weight, bias and transitions."""
        arrays, states = self.architecture.unpack(self.vector), self.architecture.states
        columns = slice(sum(states[:index]), sum(states[: index + 1]))
        weight, bias = arrays["output.weight"][0, :, columns], arrays["output.bias"][columns]
        return weight, bias, arrays[f"head{index}.transitions"]

    def adopt_layers(self, source: Weights) -> None:
        """Copy the layers of `source`. Inputs that it lacks start with no influence."""
        mine = self.architecture.unpack(self.vector)
        for name, array in source.architecture.unpack(source.vector).items():
            if name.startswith("layer"):
                _copy_into(mine[name], array)

    def adopt_head(self, index: int, source: Weights, source_index: int) -> None:
        for mine, theirs in zip(self.head(index), source.head(source_index), strict=True):
            _copy_into(mine, theirs)

    def with_heads(self, kept: Sequence[int]) -> Weights:
        states = tuple(self.architecture.states[index] for index in kept)
        architecture = replace(self.architecture, states=states)
        result = Weights(architecture, np.zeros(architecture.size, self.vector.dtype))
        result.adopt_layers(self)
        for index, source_index in enumerate(kept):
            result.adopt_head(index, self, source_index)
        return result


def _copy_into(target: NDArray[Any], source: NDArray[Any]) -> None:
    target[...] = 0
    target[tuple(map(slice, source.shape))] = source


def random_weights(architecture: Architecture, seed: int) -> Weights:
    """Glorot weights, adapted above sigmoid layers, under which a deep network's signal would die.

    A sigmoid has a quarter of tanh's slope and is centred on a half.
    """
    vector = architecture.initial_weights(np.random.default_rng(seed))
    arrays = architecture.unpack(vector)
    for k, layer in enumerate(architecture.layers[:-1], 1):
        if layer.activation == "sigmoid" and not layer.residual:
            arrays[f"layer{k}.weight"] *= 4
            arrays[f"layer{k}.bias"] -= arrays[f"layer{k}.weight"].sum(axis=(0, 1)) / 2
    return Weights(architecture, vector)


def initial_weights(architecture: Architecture, task: Task, data: Dataset, seed: int) -> Weights:
    """Random layers, under CRFs that start as the Markov chains of the labels.

    Transitions end up several units apart, which AdamW's small steps take thousands to cover.
    """
    weights = random_weights(architecture, seed)
    sample = data.examples[:: 1 + len(data) // SAMPLED_CHAINS]
    last = np.cumsum([len(example) for example in sample[:-1]], dtype=np.int64) - 1
    for index, (codes, states) in enumerate(zip(task.codes(sample), task.states, strict=True)):
        before, after = codes[:-1].astype(np.int64), codes[1:]
        known = (before < states) & (after < states)
        known[last] = False
        pairs = np.bincount((before * states + after)[known], minlength=states**2)
        counts = pairs.reshape(states, states) + 1.0
        logs = np.log(counts / counts.sum(axis=1, keepdims=True))
        weights.head(index)[2][...] = logs - logs.mean()
    return weights
