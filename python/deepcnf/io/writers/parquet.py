"""Parquet: the columns of the table, then `TRACK_probabilities`, each a list of rows.

The file's metadata entry `states` names their columns. A Parquet file cannot be cut and continued,
so `append` makes an Arrow stream, which can, and `finish` converts it.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from deepcnf.errors import require
from deepcnf.io.writers.base import Block, Writer, blocks, to_bytes
from deepcnf.records import Prediction

arrow = require("pyarrow", "parquet")
parquet = require("pyarrow.parquet", "parquet")


class ParquetWriter(Writer):
    block_residues = 1 << 18  # A block is a row group, and each one adds to the file's footer.
    converts = True

    @cached_property
    def _schema(self) -> Any:
        fields = [(name, arrow.string()) for name in ["id", "sequence", *self.names]]
        fields += [*((name, arrow.float64()) for name in self.values), ("model", arrow.string())]
        for name, states in self.tracks:
            row = arrow.list_(arrow.field("element", arrow.float32(), False), len(states))
            fields.append(
                (f"{name}_probabilities", arrow.list_(arrow.field("element", row, False)))
            )
        return arrow.schema(fields, {"states": json.dumps(dict(self.tracks))})

    def _batch(self, block: Block) -> Any:
        columns: list[Any] = [
            # Parquet's strings must be UTF-8.
            [to_bytes(p.id).decode("utf-8", "backslashreplace") for p in block],
            [p.sequence for p in block],
            *([p.labels[name] for p in block] for name in self.names),
            *([getattr(p, name) for p in block] for name in [*self.values, "model"]),
        ]
        for name, states in self.tracks:
            empty = np.empty((0, len(states)), np.float32)
            tables = [p.probabilities.get(name, empty) for p in block]
            joined = tables[0] if len(tables) == 1 else np.concatenate([empty, *tables])
            values = joined.astype(np.float32, copy=False).ravel()
            rows = arrow.FixedSizeListArray.from_arrays(values, len(states))
            offsets = np.cumsum([0, *map(len, tables)], dtype=np.int32)
            kind = self._schema.field(f"{name}_probabilities").type
            columns.append(arrow.ListArray.from_arrays(offsets, rows).cast(kind))
        return arrow.record_batch(columns, schema=self._schema)

    def _pack(self, batches: Iterable[Any], stream: BinaryIO) -> None:
        # Probabilities hardly compress, and trying would double the time.
        codecs = dict.fromkeys(["id", "sequence", *self.names], "zstd")
        options = {"use_dictionary": ["model"], "write_statistics": ["id", *self.values]}
        with parquet.ParquetWriter(stream, self._schema, compression=codecs, **options) as file:
            for batch in batches:
                file.write_batch(batch)
                del batch

    def write(self, predictions: Iterable[Prediction], stream: BinaryIO) -> None:
        self._pack(map(self._batch, blocks(predictions, self.block_residues)), stream)

    def head(self) -> bytes:
        return bytes(self._schema.serialize())

    def body(self, block: Block, start: int) -> Iterator[bytes]:
        if block:
            yield self._batch(block).serialize()

    def finish(self, path: Path) -> Path:
        converted = path.with_suffix(".parquet")
        with path.open("rb") as source, converted.open("wb") as stream:
            self._pack(arrow.ipc.open_stream(source), stream)
        return converted
