"""ESM-2 embeddings as features, and their cache on disk.

Nothing heavy is imported until a sequence is missing from the cache.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from deepcnf.errors import InputError
from deepcnf.features import esm
from deepcnf.features.source import Progress, Rows, Source, join_finite
from deepcnf.io.atomic import atomic_path
from deepcnf.io.cache import cache_folder
from deepcnf.records import Protein

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CHAINS_A_STEP = 32


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


class Embeddings(Source):
    """The last hidden state of `model`, a hub name or a folder, rounded to float16.

    Only `prepare` writes to the cache: a proteome's embeddings would fill tens of gigabytes.
    """

    def __init__(self, model: str, width: int | None, threads: int | None) -> None:
        self.model, self._width, self.threads = model, width, threads

    @property
    def width(self) -> int:
        self._width = self._width or esm.load(self.model).width
        return self._width

    @property
    def kept(self) -> NDArray[Any]:
        return np.array([self.width])

    @cached_property
    def _cache_key(self) -> str:
        """Meta's models go by name. Others get a hash, which follows a folder's files."""
        folder = Path(self.model)
        if folder.is_dir():
            files = [(path, path.stat()) for path in sorted(folder.resolve().glob("*.*"))]
            return _sha256(str([(path, stat.st_size, stat.st_mtime_ns) for path, stat in files]))
        official = re.fullmatch(r"facebook/(esm2_\w+)", self.model)
        return official[1] if official else _sha256(self.model)

    def _path(self, sequence: str) -> Path:
        return cache_folder("embeddings", self._cache_key) / f"{_sha256(sequence)}.npy"

    def _cached(self, sequence: str) -> NDArray[np.float16] | None:
        """None for an entry that is missing or damaged, or a cache that cannot be reached."""
        with suppress(OSError, ValueError, EOFError):
            rows: NDArray[np.float16] = np.load(self._path(sequence))
            if rows.shape == (len(sequence), self.width):
                return rows
        return None

    def _embed(self, sequences: Iterable[str]) -> Iterator[tuple[str, NDArray[np.float16]]]:
        ordered = sorted(sequences, key=len)
        for start in range(0, len(ordered), _CHAINS_A_STEP):
            step, model = ordered[start : start + _CHAINS_A_STEP], esm.load(self.model)
            if model.width != self.width:
                raise InputError(f"{self.model} gives {model.width} features, not {self.width}")
            yield from zip(step, model.embed(step, self.threads), strict=True)

    def prepare(self, proteins: Sequence[Protein], progress: Progress | None) -> None:
        sequences = dict.fromkeys(protein.sequence for protein in proteins)
        missing = [sequence for sequence in sequences if self._cached(sequence) is None]
        done, total = 0, sum(map(len, missing))
        for sequence, rows in self._embed(missing):
            with atomic_path(self._path(sequence)) as temporary:
                np.save(temporary, rows)
            done += len(sequence)
            if progress:
                progress(done, total)

    def encode(self, proteins: Sequence[Protein]) -> Rows:
        found: dict[str, Any] = {p.sequence: self._cached(p.sequence) for p in proteins}
        found.update(self._embed([sequence for sequence, rows in found.items() if rows is None]))
        return join_finite(proteins, [found[p.sequence] for p in proteins], "embedding")
