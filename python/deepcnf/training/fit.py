"""The one fitting path: stages in sequence, with validation, a log and checkpoints."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np

from deepcnf.errors import InputError
from deepcnf.model import Architecture, Network, Objective, Runtime
from deepcnf.training.checkpoint import Checkpoint, State
from deepcnf.training.data import Dataset, Task
from deepcnf.training.lbfgs import Stop
from deepcnf.training.optimizers import Phase
from deepcnf.training.recipe import CrossValidation, Stage
from deepcnf.training.validation import validate
from deepcnf.training.weights import Weights, random_weights

Record = dict[str, Any]
Plan = Sequence[tuple[Stage, Dataset]]

RECORDS_PER_PHASE = 20


@dataclass
class Fit:
    """A run, from `state` on. `on_progress` gets the share of the current phase that is done."""

    task: Task
    runtime: Runtime
    seed: int = 0
    validation: Dataset | None = None
    state: State = field(default_factory=State)
    checkpoint: Checkpoint | None = None
    on_record: Callable[[Record], object] | None = None
    on_progress: Callable[[float], object] | None = None

    def __post_init__(self) -> None:
        history = self.state.history
        self._began = time.monotonic() - (history[-1]["seconds"] if history else 0)

    def run(self, start: Weights, plan: Plan) -> Weights:
        """Train through every stage. With validation, each hands on its best weights."""
        state, depth = self.state, len(start.architecture.layers)
        first, data = plan[0]
        # Pretraining fits the bottom layer under heads of its own, then two layers, and so on.
        short = replace(first, max_iter=first.pretrain, residues=None)
        phases = [(1, k, short, data) for k in range(1, depth) if first.pretrain]
        phases += [(number, depth, *stage) for number, stage in enumerate(plan, 1)]
        shapes = [
            replace(start.architecture, layers=start.architecture.layers[:layers])
            for _, layers, _, _ in phases
        ]
        for index in range(state.phase, len(phases)):
            number, layers, stage, data = phases[index]
            if not state.step:
                below = Weights(shapes[index - 1], state.arrays["weights"]) if index else None
                vector = self._grow(start, below, shapes[index]).vector
                state.arrays = {"weights": vector.astype(self.runtime.dtype)}
            objective = Objective(shapes[index], self.runtime, self.task.plain)
            phase = Phase(stage, objective, self.task, data, (self.seed, index))
            self._run_phase(phase, {"stage": number, "layers": layers})
        return Weights(start.architecture, state.arrays["weights"])

    def _grow(self, start: Weights, below: Weights | None, shape: Architecture) -> Weights:
        """A phase's first weights: the last phase's, under a new layer if it is deeper."""
        if below and below.architecture == shape:
            return below
        if not below and shape == start.architecture:
            return start
        weights = random_weights(shape, self.seed)
        if below:
            weights.adopt_layers(below)
        for index in range(len(shape.states)):
            weights.head(index)[2][...] = (below or start).head(index)[2]
        return weights

    def _run_phase(self, phase: Phase, title: Record) -> None:
        state, stage = self.state, phase.stage
        # A stage without labels may leave the heads that validation scores untrained.
        labelled = any(map(self.task.is_labelled, phase.data.examples))
        validation = self.validation if labelled else None

        def records() -> list[Record]:
            return [record for record in state.history if title.items() <= record.items()]

        reached = records()[-1]["progress"] if records() else 0.0
        due = _next_mark(reached)
        final: Record = {}

        def measure(progress: float) -> Record:
            record = title | {"step": state.step, "progress": progress}
            if state.losses:
                record["loss"], state.losses = fmean(state.losses), []
            if validation:
                weights = state.arrays.get("average", state.arrays["weights"])
                network = Network(phase.objective.architecture, weights, self.runtime)
                record |= validate(network, self.task, validation)
                if _best([*records(), record]) is record:
                    state.arrays["best"] = weights.copy()
            return record

        def after_step(progress: float) -> bool:
            nonlocal reached, due
            reached = progress
            if self.on_progress:
                self.on_progress(progress)
            if state.step % stage.validate_every == 0 if stage.validate_every else progress >= due:
                record = measure(progress)
                if validation and stage.patience:
                    latest = [*records(), record][-stage.patience :]
                    if _best([*records(), record]) not in latest:
                        final.update(record)
                        return True
                self._log(record)
                due = _next_mark(progress)
            if self.checkpoint:
                self.checkpoint.offer(state)
            return False

        stop = phase.run(state, after_step)
        final = final or measure(1.0 if stop == Stop.LIMIT else reached)
        kept = _best([*records(), final]) if validation else final
        final |= {"stop": str(Stop.PATIENCE if stop == Stop.CALLBACK else stop)}
        self._log(final | {"kept_step": kept["step"], "l2": phase.l2})
        name = next(name for name in ("best", "average", "weights") if name in state.arrays)
        state.arrays = {"weights": state.arrays[name]}
        state.phase, state.step = state.phase + 1, 0

    def choose_l2(self, start: Weights, plan: Plan, options: CrossValidation) -> Plan:
        """The plan under the λ with the least loss on held-out folds of whole families."""
        families = plan[-1][1].families(self.task)
        order = np.random.default_rng(self.seed).permutation(len(families)).tolist()
        folds = [{families[k] for k in order[f :: options.folds]} for f in range(options.folds)]
        trained = [{f for source in data.sources for f in source.families} for _, data in plan]
        if not all(folds) or any(names <= fold for names in trained for fold in folds):
            raise InputError(f"too few labelled families for {options.folds} folds")

        def under(l2: float) -> Plan:
            return [(replace(stage, l2=l2), data) for stage, data in plan]

        def loss(l2: float, fold: int) -> float:
            title, held = {"fold": fold + 1, "l2": l2}, folds[fold]
            if not any(title.items() <= record.items() for record in self.state.history):
                rest = [(stage, data.where(lambda f: f not in held)) for stage, data in under(l2)]
                test = plan[-1][1].where(held.__contains__)
                run = Fit(self.task, self.runtime, self.seed, on_progress=self.on_progress)
                network = Network(*run.run(start, rest), self.runtime)
                self._log(title | validate(network, self.task, test))
                if self.checkpoint:
                    self.checkpoint.offer(self.state)
            record = next(r for r in self.state.history if title.items() <= r.items())
            return float(record["validation_loss"])

        return under(min(options.l2, key=lambda l2: sum(loss(l2, f) for f in range(len(folds)))))

    def _log(self, record: Record) -> None:
        record = record | {"seconds": round(time.monotonic() - self._began, 2)}
        self.state.history.append(record)
        if self.on_record:
            self.on_record(record)


def _best(records: list[Record]) -> Record:
    return min(records, key=lambda record: record["validation_loss"])


def _next_mark(progress: float) -> float:
    return (math.floor(progress * RECORDS_PER_PHASE + 1e-9) + 1) / RECORDS_PER_PHASE
