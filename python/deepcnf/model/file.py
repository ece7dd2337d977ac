"""Model files: one safetensors file each, so that loading runs no code.

The tensors are named as in `Architecture.shapes`; any others are extras, such as a feature
table. The metadata entry `deepcnf` is JSON with `format_version`, `architecture`, and whatever
the owner of the file adds.
"""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import safetensors.numpy

from deepcnf.errors import InputError
from deepcnf.io.atomic import atomic_path
from deepcnf.model.architecture import Architecture

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

FORMAT_VERSION = 1
MAX_FILE_BYTES = 4 << 30
BUNDLED = Path(__file__).parents[1] / "pretrained"


class StoredModel(NamedTuple):
    """The contents of a model file, and the `path` that they were read from."""

    architecture: Architecture
    weights: NDArray[Any]
    metadata: dict[str, Any]
    extras: dict[str, NDArray[Any]]
    path: Path | None = None

    def to_bytes(self, dtype: DTypeLike | None = None) -> bytes:
        weights = self.weights.astype(dtype or self.weights.dtype, copy=False)
        extras = {name: np.ascontiguousarray(array) for name, array in self.extras.items()}
        header = {"format_version": FORMAT_VERSION, "architecture": self.architecture.to_dict()}
        metadata = {"deepcnf": json.dumps(header | self.metadata)}
        return safetensors.numpy.save(self.architecture.unpack(weights) | extras, metadata)

    def save(self, path: str | os.PathLike[str], dtype: DTypeLike | None = None) -> None:
        """Write atomically, with the weights in `dtype` if given."""
        with atomic_path(path) as temporary:
            temporary.write_bytes(self.to_bytes(dtype))

    def digest(self) -> str:
        """The first eight digits of the file's SHA-256."""
        if self.path is None:
            return hashlib.sha256(self.to_bytes()).hexdigest()[:8]
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:8]


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.safetensors"))


def read_model(model: str | os.PathLike[str]) -> StoredModel:
    """Read a bundled model by name, or a model file."""
    path = BUNDLED / f"{model}.safetensors" if model in bundled_names() else Path(model)
    if not path.is_file():
        names = ", ".join(bundled_names())
        raise InputError(f"{model}: neither a model file nor a bundled model ({names})")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit for a model, {MAX_FILE_BYTES >> 30} GiB")
    try:
        return _read(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: cut off, or not a deepcnf model ({error})") from None


def _read(path: Path) -> StoredModel:
    with safetensors.safe_open(path, "numpy") as file:
        if "deepcnf" not in (file.metadata() or {}):
            raise InputError("a safetensors file, but not a deepcnf model")
        metadata = dict(json.loads(file.metadata()["deepcnf"]))
        if (version := metadata.pop("format_version")) > FORMAT_VERSION:
            raise InputError(
                f"format version {version} is newer than this release reads "
                f"({FORMAT_VERSION}); upgrade deepcnf"
            )
        architecture = Architecture.from_dict(metadata.pop("architecture"))
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    for name, shape in architecture.shapes.items():
        if tensors[name].shape != shape:
            raise InputError(f"{name} has the shape {tensors[name].shape}, not {shape}")
    parts = [tensors.pop(name).ravel() for name in architecture.shapes]
    weights = np.concatenate(parts, dtype=np.promote_types(parts[0].dtype, np.float32))
    if not np.isfinite(weights).all():
        raise InputError("its weights are not all finite")
    return StoredModel(architecture, weights, metadata, tensors, path)
