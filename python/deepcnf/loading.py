"""`deepcnf.load`, which opens either kind of model file."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from deepcnf.model import Runtime, load_model
from deepcnf.model.file import read_model

if TYPE_CHECKING:
    from deepcnf.model import Model


def load(
    model: str | os.PathLike[str] | None = None,
    *,
    threads: int | None = None,
    precision: str | None = None,
    backend: str = "auto",
) -> Model | Any:
    """Open a bundled model by name, or a model file.

    The default is `sequence`, with `profile` for the proteins that have one. A file written by
    `DeepCNF.save` comes back as a `DeepCNF`. The default `precision` is `float32`, except that
    an estimator fitted in `float64` keeps that.
    """
    stored = None if model is None else read_model(model)
    if stored and "estimator" in stored.metadata:
        from deepcnf.estimator import DeepCNF

        runtime = Runtime(threads, precision or stored.weights.dtype.name, backend)
        return DeepCNF.from_stored(stored, runtime)
    return load_model(stored, Runtime(threads, precision or "float32", backend))
