"""The state of a run, and the safetensors file that lets a killed one continue."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray

from deepcnf.errors import InputError
from deepcnf.io.atomic import atomic_path

FORMAT_VERSION = 1
INTERVAL_SECONDS = 5.0
WORK_PER_WRITE = 100
"""The interval grows to this many times what a write takes, so a slow disk costs 1%."""

_KEY = "deepcnf-checkpoint"


@dataclass
class State:
    """All that changes in a run; random numbers follow from the seed, `phase` and `step`.

    `arrays` holds the `weights`, the `best` ones on validation, and the optimiser's own.
    `history` is the log so far, and `losses` those of the steps since its last record.
    """

    phase: int = 0
    step: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)


class Checkpoint:
    """A run's file. `identity` has a digest for each thing that must not change under it."""

    def __init__(self, path: Path, identity: dict[str, str]) -> None:
        self.path, self.identity = path, identity
        self._due = time.monotonic() + INTERVAL_SECONDS

    def offer(self, state: State) -> None:
        """Save, if the last save is long enough ago."""
        if (start := time.monotonic()) < self._due:
            return
        counters = {name: value for name, value in vars(state).items() if name != "arrays"}
        header = {"format_version": FORMAT_VERSION, "identity": self.identity, "state": counters}
        with atomic_path(self.path) as temporary:
            temporary.write_bytes(safetensors.numpy.save(state.arrays, {_KEY: json.dumps(header)}))
        self._due = start + max(INTERVAL_SECONDS, WORK_PER_WRITE * (time.monotonic() - start))

    def load(self) -> State:
        """The saved state, or a new one if there is no file."""
        if not self.path.exists():
            return State()
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                header = json.loads(file.metadata()[_KEY])
                if header["format_version"] > FORMAT_VERSION:
                    raise InputError("it was written by a newer deepcnf")
                for name, digest in self.identity.items():
                    if header["identity"][name] != digest:
                        raise InputError(f"the {name} changed since it was written")
                arrays = {name: file.get_tensor(name).copy() for name in file.keys()}  # noqa: SIM118
                return State(**header["state"], arrays=arrays)
        except InputError as error:
            problem = str(error)
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
            problem = "it is cut off, or not a checkpoint"
        raise InputError(f"{self.path}: cannot resume, as {problem}; delete it to start again")
