"""Encodings that give each residue letter a fixed row: the built-in ones, and users' own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from deepcnf.features.source import RESIDUE_INDEX

if TYPE_CHECKING:
    from numpy.typing import NDArray

BUILT_IN = ("one-hot",)


def built_in(name: str) -> NDArray[Any]:
    return np.eye(21)[RESIDUE_INDEX]
