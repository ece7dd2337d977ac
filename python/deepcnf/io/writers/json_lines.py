"""JSON lines: an object a protein, with the columns of the table and every probability."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from deepcnf.io.writers.base import Block, Writer
from deepcnf.io.writers.numbers import SLICE, decimals, side_by_side

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from deepcnf.io.writers.numbers import Text


def _rows(table: NDArray[Any]) -> Text:
    """`,[0.250,0.750]` for each row."""
    return side_by_side(",[", decimals(table, ",")[:, 1:], "]")


def _long_array(table: NDArray[Any]) -> Iterator[bytes]:
    for first in range(0, len(table), SLICE):
        yield _rows(table[first : first + SLICE]).tobytes()[first == 0 :]


def _arrays(tables: Sequence[NDArray[Any]]) -> Iterator[Iterable[bytes]]:
    """The inside of each table's JSON array, in pieces. The short ones are spelt together."""
    short = [table for table in tables if len(table) <= SLICE]
    text = _rows(np.concatenate(short)) if short else np.empty(0, np.uint8)
    for table in tables:
        if len(table) > SLICE:
            yield _long_array(table)
        else:
            yield [text[: len(table)].ravel()[1:].tobytes()]
            text = text[len(table) :]


class JsonWriter(Writer):
    def body(self, block: Block, start: int) -> Iterator[bytes]:
        names = [name for name in self.names if all(name in p.probabilities for p in block)]
        arrays = {json.dumps(n): _arrays([p.probabilities[n] for p in block]) for n in names}
        states = dict(self.tracks)
        for p in block:
            values = {k: float(v) if v else None for k, v in self.spelt_values(p).items()}
            fields = {"id": p.id, "sequence": p.sequence, **p.labels, **values}
            text = json.dumps({**fields, "model": p.model, "states": states}, separators=(",", ":"))
            yield f'{text[:-1]},"probabilities":{{'.encode()
            for k, (key, tables) in enumerate(arrays.items()):
                yield f"{',' * (k > 0)}{key}:[".encode()
                yield from next(tables)
                yield b"]"
            yield b"}}\n"
