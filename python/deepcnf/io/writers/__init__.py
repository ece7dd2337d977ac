"""The output formats. Each is a `Writer`, imported when it is first used."""

from __future__ import annotations

import importlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from deepcnf.errors import InputError

if TYPE_CHECKING:
    from deepcnf.io.writers.base import Writer
    from deepcnf.records import Track

WRITERS = {
    "tsv": "table.TsvWriter",
    "fasta": "table.FastaWriter",
    "json": "json_lines.JsonWriter",
    "gff3": "gff3.Gff3Writer",
    "parquet": "parquet.ParquetWriter",
    "html": "html.HtmlWriter",
    "ss2": "per_protein.Ss2Writer",
    "horiz": "per_protein.HorizWriter",
    "raptorx": "per_protein.RaptorxWriter",
}
COMPRESSIONS = ("gz", "bz2", "xz", "zst")
EXTENSIONS = {name: name for name in WRITERS} | {
    **dict.fromkeys(["", "txt", "tab", "out"], "tsv"),
    **dict.fromkeys(["fa", "faa", "fas"], "fasta"),
    **dict.fromkeys(["jsonl", "ndjson"], "json"),
    "gff": "gff3",
    "pq": "parquet",
    "htm": "html",
}


class Format(NamedTuple):
    """A key of `WRITERS`, and one of `COMPRESSIONS` or an empty string."""

    name: str
    compression: str = ""

    @classmethod
    def of(cls, path: str | os.PathLike[str] | None, name: str | None = None) -> Format:
        """What a path's extensions ask for, unless `name` says otherwise. No extension is `tsv`."""
        extensions = [suffix[1:] for suffix in Path(path or "").suffixes]
        extensions = ["", *map(str.lower, extensions)]
        compression = extensions.pop() if extensions[-1] in COMPRESSIONS else ""
        name = name or EXTENSIONS.get(extensions[-1], extensions[-1])
        if name not in WRITERS:
            raise InputError(f"{path}: {name!r} is not one of the formats {', '.join(WRITERS)}")
        if name == "parquet" and compression:
            raise InputError(f"{path}: Parquet has its own compression; leave off .{compression}")
        return cls(name, compression)

    @property
    def suffix(self) -> str:
        return "".join(f".{extension}" for extension in self if extension)

    def writer(self, tracks: Sequence[Track]) -> Writer:
        module, name = WRITERS[self.name].split(".")
        writer: type[Writer] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
        return writer(tracks, self.compression)
