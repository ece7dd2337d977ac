"""`Job`: all that `deepcnf predict` is told, and the run that it makes of it."""

from __future__ import annotations

import hashlib
import os
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deepcnf import __version__
from deepcnf.errors import InputError
from deepcnf.io.atomic import refuse_overwrite
from deepcnf.io.reading import input_files, read_proteins
from deepcnf.io.text import AnyPath, split_name
from deepcnf.io.writers import Format
from deepcnf.model import Model, Runtime, load_model
from deepcnf.pipeline.output import file_stem, goes_to_stream, write_output, write_stream
from deepcnf.pipeline.stream import predict_stream
from deepcnf.pipeline.workspace import open_workspace
from deepcnf.records import Prediction, Protein

if TYPE_CHECKING:
    from deepcnf.features.search import SearchSettings


@dataclass
class Summary:
    """What a run has read. `resumed` of its `proteins` had been written by an earlier run."""

    proteins: int = 0
    residues: int = 0
    invalid: int = 0
    resumed: int = 0


@dataclass(frozen=True)
class Job:
    """The options of `deepcnf predict`, under the same names. An `output` of `-` is stdout.

    The `shard` (I, N) is every Nth record, starting at the Ith; in a format with files for
    each protein, a hash of their name decides.
    """

    inputs: Iterable[AnyPath]
    output: AnyPath = "-"
    format: str | None = None
    model: AnyPath | None = None
    runtime: Runtime | None = None
    viterbi: bool = False
    profiles: AnyPath | None = None
    database: AnyPath | None = None
    search: SearchSettings | None = None
    skip_invalid: bool = False
    shard: tuple[int, int] = (1, 1)
    resume: bool = False
    scheduler: str | None = None

    def run(
        self,
        on_invalid: Callable[[InputError], object] | None = None,
        progress: Callable[[int], object] = lambda residues: None,
    ) -> Summary:
        """Predict the inputs into the output, calling `progress` with each count of residues.

        A bad record goes to `on_invalid` and is left out. With neither that nor `skip_invalid`,
        it ends the run.
        """
        output, summary = os.fspath(self.output), Summary()
        runtime = self.runtime or Runtime()
        # Dask runs a task on each core.
        model = load_model(self.model, replace(runtime, threads=1) if self.scheduler else runtime)
        form = Format.of(output, self.format)
        writer = form.writer(model.tracks)
        files = input_files(self.inputs)
        self._check(files, model, writer.suffixes)
        proteins = self._read(files, bool(writer.suffixes), summary, on_invalid)
        if goes_to_stream(output):
            with closing(self.predict(model, proteins, progress)) as predictions:
                write_stream(predictions, writer, output)
            return summary
        folder = bool(writer.suffixes or self.scheduler)
        identity = self._identity(files, model, form)
        with open_workspace(output, folder=folder, identity=identity, resume=self.resume) as work:
            work.skip_finished(proteins)
            summary.resumed = work.mark.proteins
            if self.scheduler:
                from deepcnf.pipeline.cluster import run_on_cluster

                run_on_cluster(self, model, form, proteins, work, progress)
            else:
                with closing(self.predict(model, proteins, progress)) as predictions:
                    write_output(predictions, writer, work)
        return summary

    def predict(
        self,
        model: Model,
        proteins: Iterable[Protein],
        progress: Callable[[int], object] = lambda residues: None,
    ) -> Generator[Prediction, None, None]:
        """The part of the work that a Dask worker does too: any search, then the model."""
        if self.database is None:
            yield from predict_stream(model, proteins, self.viterbi, progress)
            return
        from deepcnf.features.search import SearchSettings, search_profiles

        settings, threads = self.search or SearchSettings(), model.runtime.thread_count()
        if settings.second_iterations is None and {"pssm2", "array:pssm2"} & {
            *model.features.names
        }:
            settings = replace(settings, second_iterations=5)
        with closing(search_profiles(proteins, self.database, settings, threads=threads)) as found:
            # A search takes far longer than the model, so it is what the progress follows.
            yield from predict_stream(model, _counted(found, progress), self.viterbi)

    def _check(self, files: list[str], model: Model, suffixes: Sequence[str]) -> None:
        """Refuse, before any work, what could only end badly."""
        if not files:
            raise InputError("there are no inputs to predict")
        if not 1 <= self.shard[0] <= self.shard[1]:
            raise InputError(f"there is no shard {self.shard[0]} of {self.shard[1]}")
        if (self.resume or self.scheduler) and goes_to_stream(os.fspath(self.output)):
            raise InputError("resuming and Dask need an output on disk, not a stream")
        if self.database and self.model and not model.features.needs_profile:
            raise InputError(f"the model {model.name} reads no profiles, so it needs no database")
        others = [model.stored.path, self.database, *_files_at(self.profiles)]
        refuse_overwrite(self.output, [*files, *others])
        # Nor may an input lie in the output folder under a name that a result might take.
        exposed = [
            Path(file).parent
            for file in files
            if split_name(file)[1] in suffixes or (self.scheduler and "part-" in Path(file).name)
        ]
        refuse_overwrite(self.output, exposed)

    def _read(
        self,
        files: list[str],
        by_name: bool,
        summary: Summary,
        on_invalid: Callable[[InputError], object] | None,
    ) -> Iterator[Protein]:
        """This shard's proteins. Bad records are dealt out too, so each is reported once.

        `by_name` keeps clashing file names in one shard, so that shards can share a folder.
        """
        number, of = self.shard
        mine = (position % of == number % of for position in count(1))

        def refuse(error: InputError) -> None:
            if next(mine):
                summary.invalid += 1
                if on_invalid:
                    on_invalid(error)
                elif not self.skip_invalid:
                    raise error

        for protein in read_proteins(files, profiles=self.profiles, on_invalid=refuse):
            taken = next(mine)
            if by_name:
                taken = zlib.crc32(file_stem(protein.id).lower().encode()) % of == number % of
            if taken:
                summary.proteins += 1
                summary.residues += len(protein)
                yield protein
        if summary.invalid and not summary.proteins and not self.skip_invalid:
            raise InputError("no record could be predicted, so nothing was written")

    def _identity(self, files: list[str], model: Model, form: Format) -> dict[str, Any]:
        """What a resumed run must share with the first, under the names that a refusal gives."""
        return {
            "version of deepcnf": __version__,
            "model": [model.label, self.model is None],
            "format": form.suffix,
            "precision": model.runtime.precision,
            "backend": model.runtime.backend,
            "use of --viterbi": self.viterbi,
            "use of --scheduler": bool(self.scheduler),
            "shard": list(self.shard),
            "input": _signature(files),
            "set of profiles": _signature(_files_at(self.profiles)),
            "database": self.database and _signature(_database_files(Path(self.database))),
            "search": self.database and repr(self.search),
        }


def _counted(proteins: Iterable[Protein], progress: Callable[[int], object]) -> Iterator[Protein]:
    for protein in proteins:
        progress(len(protein))
        yield protein


def _files_at(path: AnyPath | None) -> list[Path]:
    if path is None:
        return []
    if not Path(path).is_dir():
        return [Path(path)]
    return sorted(file for file in Path(path).iterdir() if not file.name.startswith("."))


def _database_files(database: Path) -> list[Path]:
    """A formatted database is several files that share its name."""
    siblings = _files_at(database.parent) if database.parent.is_dir() else []
    return [database, *(file for file in siblings if file.name.startswith(f"{database.name}."))]


def _signature(paths: Iterable[AnyPath]) -> str:
    """A digest of each file's name, size and time of change, wherever the files now lie."""
    digest = hashlib.sha256()
    for path in map(Path, paths):
        if path.is_file():
            status = path.stat()
            digest.update(ascii((path.name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
