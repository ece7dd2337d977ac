"""The face of the C++ core, and the only module that imports it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from deepcnf import _core
from deepcnf.errors import InputError, UnavailableError
from deepcnf.model.architecture import Architecture

if TYPE_CHECKING:
    from numpy.typing import NDArray

PRECISIONS = ("float32", "bfloat16", "float64")
BACKENDS = ("auto", "amx", "avx512", "avx2", "portable", "eigen")
MAX_THREADS = 1024

adamw_step = _core.adamw_step


class Backend(NamedTuple):
    """A kernel in one precision. `refusal` says why it cannot run here, or is empty."""

    name: str
    precision: str
    refusal: str


def backends() -> list[Backend]:
    """Every kernel, fastest first."""
    return [Backend(name, kind, _core.refusal(name, kind)) for name, kind, _ in _core.kernels()]


@cache
def _cpu_quota() -> float:
    """The cores that a container's cgroup (version 2, then 1) lets this process use."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            text = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files)
            quota, period = map(int, text.split())
            if quota > 0:
                return quota / period
    return math.inf


def default_threads() -> int:
    """What CPU affinity, `OMP_NUM_THREADS` and the cgroup quota all allow."""
    return math.ceil(min(_core.default_threads(), _cpu_quota()))


@dataclass(frozen=True)
class Runtime:
    """How to compute. `auto` and `threads=None` are settled on the machine that does the work."""

    threads: int | None = None
    precision: str = "float32"
    backend: str = "auto"

    def __post_init__(self) -> None:
        for name, choices in (("precision", PRECISIONS), ("backend", BACKENDS)):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        threads = 1 if self.threads is None else self.threads
        if not isinstance(threads, Integral) or not 1 <= threads <= MAX_THREADS:
            raise InputError(f"threads must be from 1 to {MAX_THREADS}, not {self.threads!r}")
        self.kernel()

    @property
    def dtype(self) -> type[np.floating[Any]]:
        """The type of features, weights, gradients and probabilities."""
        return np.float64 if self.precision == "float64" else np.float32

    def thread_count(self) -> int:
        return self.threads or default_threads()

    def kernel(self) -> tuple[str, str]:
        """The backend and precision that run. `auto` gives float32 where bfloat16 is missing."""
        if self.backend != "auto":
            if refusal := _core.refusal(self.backend, self.precision):
                raise UnavailableError(
                    f"backend {self.backend} cannot run in {self.precision}: {refusal}"
                )
            return self.backend, self.precision
        return next(
            (name, precision)
            for wanted in (self.precision, "float32")
            for name, precision, automatic in _core.kernels()
            if precision == wanted and automatic and not _core.refusal(name, precision)
        )


def offsets_of(lengths: Iterable[int]) -> NDArray[np.int64]:
    """Where each chain starts in a batch, then where the last one ends."""
    return np.cumsum([0, *lengths], dtype=np.int64)


class Chains(NamedTuple):
    """A ragged batch: chain k is rows `offsets[k]` to `offsets[k + 1]` of `features`.

    With `codes`, a byte a residue, `features` is a table of 256 rows that they index.
    """

    features: NDArray[Any]
    offsets: NDArray[np.int64]
    codes: NDArray[np.uint8] | None = None


class Labels(NamedTuple):
    """What is known of a batch: head h allows residue i the states `sets[h][codes[h][i]]`.

    Each of `sets` has a row for each label, true in the columns of the states that it allows.
    `weights[k, h]` multiplies the loss of chain k on head h, and is 1 by default.
    `targets[h]` has probabilities for its marginals to match, a row a residue. They replace the
    labels of each chain whose rows are not zero, and give the transitions no gradient.
    """

    codes: Sequence[NDArray[np.uint16]]
    sets: Sequence[NDArray[np.bool_]]
    weights: NDArray[Any] | None = None
    targets: dict[int, NDArray[np.float32]] | None = None


class Decoded(NamedTuple):
    """One head's result for a batch. `confidence` is each chain's mean label probability."""

    probabilities: NDArray[Any]
    states: NDArray[np.uint16]
    confidence: NDArray[np.float64]


def _core_class(name: str, runtime: Runtime) -> Any:
    return getattr(_core, name + ("64" if runtime.precision == "float64" else "32"))


class Network:
    """Fixed weights, ready to predict. It can be pickled and shared between threads."""

    def __init__(self, architecture: Architecture, weights: NDArray[Any], runtime: Runtime) -> None:
        self.architecture, self.weights, self.runtime = architecture, weights, runtime

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.architecture, self.weights, self.runtime)

    @cached_property
    def _predictor(self) -> Any:
        shape, runtime = self.architecture, self.runtime
        return _core_class("Predictor", runtime)(
            shape.inputs, shape.layers, shape.states, *runtime.kernel(),
            self.weights, runtime.thread_count(),
        )  # fmt: skip

    def scores(self, chains: Chains) -> NDArray[Any]:
        """The label scores that enter the CRFs: a row a residue, the heads side by side."""
        return np.hstack(self._predictor.scores(*chains, self.runtime.thread_count()))

    def decode(
        self,
        chains: Chains,
        *,
        viterbi: bool = False,
        merges: Sequence[tuple[int, Sequence[int]]] = (),
    ) -> list[Decoded]:
        """Marginals and labels for each head, then for each merge.

        A merge `(head, groups)` sums that head's marginals, state s into column `groups[s]`.
        """
        results = self._predictor.decode(*chains, viterbi, merges, self.runtime.thread_count())
        return [Decoded(*result) for result in results]


class Objective:
    """The negative log-likelihood of an architecture. It keeps its workspace between calls.

    The transitions of the heads in `fixed` get no gradient.
    """

    def __init__(
        self, architecture: Architecture, runtime: Runtime, fixed: Sequence[int] = ()
    ) -> None:
        self.architecture, self.runtime = architecture, runtime
        ends = offsets_of(states**2 for states in architecture.states)
        ends += architecture.size - ends[-1]
        self._fixed = [slice(ends[head], ends[head + 1]) for head in fixed]
        self._objective = _core_class("Objective", runtime)(
            architecture.inputs, architecture.layers, architecture.states, *runtime.kernel()
        )

    def __call__(
        self,
        weights: NDArray[Any],
        chains: Chains,
        labels: Labels,
        *,
        dropout: float = 0.0,
        seed: int = 0,
    ) -> tuple[float, NDArray[Any]]:
        """−Σ log P(labels | features), with no penalty, and its gradient.

        Dropout acts on every hidden layer; its mask depends on `seed` and on a residue's row in
        the batch. The loss is NaN if the weights or the scores are not finite.
        """
        loss, gradient = self._objective.evaluate(
            weights, *chains, *labels, dropout, seed, self.runtime.thread_count()
        )
        for transitions in self._fixed:
            gradient[transitions] = 0
        return loss, gradient
