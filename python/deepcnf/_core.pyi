from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Layers = Sequence[tuple[int, int, int, str, bool]]

openmp: bool

def kernels() -> list[tuple[str, str, bool]]:
    """Each kernel's backend and precision, and whether `auto` may pick it; fastest first."""

def refusal(backend: str, precision: str) -> str:
    """Why this kernel cannot run here; empty if it can."""

def default_threads() -> int: ...
def adamw_step(
    weights: NDArray[Any],
    gradient: NDArray[Any],
    mean: NDArray[Any],
    square: NDArray[Any],
    average: NDArray[Any] | None,
    *,
    step: int,
    rate: float,
    betas: tuple[float, float],
    epsilon: float,
    decay: float,
    scale: float,
    clip: float,
    averaging: float,
    threads: int,
) -> float:
    """Update `weights`, both moments and `average` in place; all have one dtype and length.

    The gradient is multiplied by `scale`, then shortened to a norm of at most `clip`. `step`
    counts from 1. `average` moves the share `averaging` of its way to the new weights. Returns
    the scaled gradient's norm, and changes nothing if that is not finite.
    """

class Predictor32:
    def __init__(
        self,
        inputs: int,
        layers: _Layers,
        states: Sequence[int],
        backend: str,
        precision: str,
        weights: NDArray[Any],
        threads: int,
    ) -> None: ...
    def scores(
        self,
        features: NDArray[Any],
        offsets: NDArray[np.int64],
        codes: NDArray[np.uint8] | None,
        threads: int,
    ) -> list[NDArray[Any]]: ...
    def decode(
        self,
        features: NDArray[Any],
        offsets: NDArray[np.int64],
        codes: NDArray[np.uint8] | None,
        viterbi: bool,
        merges: Sequence[tuple[int, Sequence[int]]],
        threads: int,
    ) -> list[tuple[NDArray[Any], NDArray[np.uint16], NDArray[np.float64]]]: ...

class Objective32:
    def __init__(
        self, inputs: int, layers: _Layers, states: Sequence[int], backend: str, precision: str
    ) -> None: ...
    def evaluate(
        self,
        weights: NDArray[Any],
        features: NDArray[Any],
        offsets: NDArray[np.int64],
        codes: NDArray[np.uint8] | None,
        labels: Sequence[NDArray[np.uint16]],
        sets: Sequence[NDArray[np.bool_]],
        chain_weights: NDArray[Any] | None,
        targets: dict[int, NDArray[np.float32]] | None,
        dropout: float,
        seed: int,
        threads: int,
    ) -> tuple[float, NDArray[Any]]: ...

class Predictor64(Predictor32): ...
class Objective64(Objective32): ...
