"""One phase of training under full-batch L-BFGS or mini-batch AdamW.

Both continue from a `State`, keep it current, and call `after_step` between steps with the share
of the work that is done; it returns true to stop. Their losses go into the state, per residue.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deepcnf.errors import TrainingError
from deepcnf.model import Chains, Objective
from deepcnf.model.engine import adamw_step
from deepcnf.training.checkpoint import State
from deepcnf.training.data import Dataset, Task, split
from deepcnf.training.lbfgs import Search, Stop, dot, minimize
from deepcnf.training.recipe import Stage

PAPER_L2, PAPER_RESIDUES = 50.0, 1.2e6
DIVERGED_LOSS = 1e4
"""A loss per residue that only a wrecked network reaches, finite or not; chance is about 2."""


def full_loss(
    objective: Objective, task: Task, data: Dataset, l2: float, weights: NDArray[Any]
) -> tuple[float, NDArray[Any]]:
    """−Σ log P(labels | features) + λ ‖θ‖², and its gradient."""
    gradient = 2 * l2 * weights
    loss = l2 * float(np.square(weights).sum())  # Summed pairwise, for the line search's sake.
    for chains, labels in data.batches(task):
        part, slope = objective(weights, chains, labels)
        loss += part
        gradient += slope
    return loss, gradient


@dataclass
class Phase:
    """A stage applied to one architecture. `seed` differs between the phases of a run."""

    stage: Stage
    objective: Objective
    task: Task
    data: Dataset
    seed: tuple[int, int]

    @property
    def l2(self) -> float:
        """λ. By default the paper's, shrunk for less data; none for AdamW, which decays weights."""
        if self.stage.l2 is not None or self.stage.optimizer == "adamw":
            return self.stage.l2 or 0.0
        l2 = PAPER_L2 * min(1.0, math.pow(self.data.residues / PAPER_RESIDUES, 0.75))
        # Sigmoid layers need weights four times as large to compute what tanh layers do.
        layers = self.objective.architecture.layers
        return l2 / 16 if any(layer.activation == "sigmoid" for layer in layers) else l2

    def run(self, state: State, after_step: Callable[[float], bool]) -> Stop:
        optimizer = self._lbfgs if self.stage.optimizer == "lbfgs" else self._adamw
        return optimizer(state, after_step)

    def _lbfgs(self, state: State, after_step: Callable[[float], bool]) -> Stop:
        arrays, l2 = state.arrays, self.l2

        def keep(search: Search) -> None:
            for name in [name for name in arrays if name.startswith("pair")]:
                del arrays[name]
            for k, (s, y) in enumerate(search.pairs):
                arrays[f"pair{k}.s"], arrays[f"pair{k}.y"] = s, y
            arrays["weights"], state.step = search.x, search.iteration
            state.losses = [search.loss / self.data.residues]

        def callback(search: Search) -> bool:
            keep(search)
            return after_step(search.iteration / self.stage.iterations)

        saved = range(sum(name.endswith(".s") for name in arrays))
        pairs = [(arrays[f"pair{k}.s"], arrays[f"pair{k}.y"]) for k in saved]
        search = minimize(
            lambda weights: full_loss(self.objective, self.task, self.data, l2, weights),
            Search(arrays["weights"], state.step, pairs),
            max_iter=self.stage.iterations,
            callback=callback,
        )
        keep(search)
        return search.stop or Stop.LIMIT

    def _adamw(self, state: State, after_step: Callable[[float], bool]) -> Stop:
        stage, arrays = self.stage, state.arrays
        weights, l2 = arrays["weights"], self.l2
        if not state.step:
            arrays["mean"], arrays["square"] = np.zeros_like(weights), np.zeros_like(weights)
            if stage.average:
                arrays["average"] = weights.copy()
        # A small set gets small batches, so that an epoch still takes some dozens of steps.
        size = stage.batch or min(max(self.data.residues / 50, 128), 4000)
        done = 0.0
        for indices, middle, progress in islice(self._batches(size), state.step, None):
            if done and after_step(done):
                return Stop.CALLBACK
            rng = np.random.default_rng([*self.seed, 1, state.step])
            examples = [self.data.examples[k] for k in indices.tolist()]
            chains = _mask(self.task.chains(examples, rng), stage.input_dropout, rng)
            loss, gradient = self.objective(
                weights, chains, self.task.labels(examples),
                dropout=stage.dropout, seed=int(rng.integers(1 << 62)),
            )  # fmt: skip
            residues = int(chains.offsets[-1])
            if l2:
                share = l2 * residues / self.data.residues
                loss += share * dot(weights, weights)
                gradient += 2 * share * weights
            state.step, done = state.step + 1, progress
            state.losses.append(loss / residues)
            norm = self._update(state, gradient, learning_rate(stage, middle), 1 / size)
            if not (math.isfinite(norm) and loss / residues < DIVERGED_LOSS):
                raise TrainingError(
                    f"training diverged at step {state.step} (loss {loss / residues:.3g} a "
                    "residue); lower the rate, or scale the features"
                )
        return Stop.LIMIT

    def _batches(self, size: float) -> Iterator[tuple[NDArray[np.int64], float, float]]:
        """Each batch's examples, and the share of the phase that is done at its middle and end."""
        stage, seen = self.stage, 0
        for epoch in count() if stage.residues else range(stage.iterations):
            order = self.data.epoch(np.random.default_rng([*self.seed, 0, epoch]))
            lengths = self.data.lengths[order]
            total = stage.residues or stage.iterations * int(lengths.sum())
            seen = seen if stage.residues else epoch * int(lengths.sum())
            for part in split(lengths, size):
                before, seen = seen, min(seen + int(lengths[part].sum()), total)
                yield order[part], (before + seen) / 2 / total, seen / total
                if seen == total:
                    return

    def _update(self, state: State, gradient: NDArray[Any], rate: float, scale: float) -> float:
        """Take a step and return the gradient's norm.

        The heads' biases and transitions, which end the vector, are not decayed: they are few
        and large, and shrinking them would skew the probabilities.
        """
        stage, arrays = self.stage, state.arrays
        free = sum(states + states**2 for states in self.task.states)
        return sum(
            adamw_step(
                arrays["weights"][part], gradient[part], arrays["mean"][part],
                arrays["square"][part], arrays["average"][part] if stage.average else None,
                step=state.step, rate=rate, betas=(0.9, 0.99), epsilon=1e-8, decay=decay,
                scale=scale, clip=stage.clip or math.inf,
                # The average forgets faster at first, or the starting point would linger in it.
                averaging=max(1 - stage.average, 9 / (state.step + 8)),
                threads=self.objective.runtime.thread_count(),
            )
            for part, decay in ((slice(-free), stage.weight_decay), (slice(-free, None), 0.0))
        )  # fmt: skip


def learning_rate(stage: Stage, progress: float) -> float:
    """A linear rise to `rate` over the share `warmup`, then half a cosine to `final_rate`."""
    if progress < stage.warmup:
        return stage.rate * progress / stage.warmup
    angle = math.pi * (progress - stage.warmup) / (1 - stage.warmup)
    return stage.final_rate + (stage.rate - stage.final_rate) * (1 + math.cos(angle)) / 2


def _mask(chains: Chains, share: float, rng: np.random.Generator) -> Chains:
    """Hide whole residues: a letter becomes X, and other features become zero."""
    if not share:
        return chains
    hidden = rng.random(chains.offsets[-1]) < share
    if chains.codes is None:
        return chains._replace(features=chains.features * ~hidden[:, None])
    return chains._replace(codes=np.where(hidden, np.uint8(ord("X")), chains.codes))
