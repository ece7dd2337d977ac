"""A job on Dask. This process reads and writes; the workers search, predict and format.

So they need share no file system with it, except for a search's database. Dask places the tasks,
and runs again those of a worker that dies.
"""

from __future__ import annotations

import io
import logging
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from deepcnf.errors import UnavailableError, require
from deepcnf.io.writers.base import Writer, blocks
from deepcnf.model import Model, Runtime
from deepcnf.pipeline.output import write_output, write_parts
from deepcnf.pipeline.workspace import Mark, Workspace
from deepcnf.records import Prediction, Protein

if TYPE_CHECKING:
    from deepcnf.io.writers import Format
    from deepcnf.pipeline.job import Job

distributed = require("distributed", "dask")

PART_RESIDUES = 1 << 19
SEARCH_PART_RESIDUES = 1 << 15
"""A search is thousands of times slower than the model, so its parts are smaller."""
TASKS_PER_THREAD = 3
"""Tasks in flight. Parts are collected in order, and the spare ones cover for a slow one."""
CONNECT_SECONDS = 10


def run_on_cluster(
    job: Job,
    model: Model,
    form: Format,
    proteins: Iterable[Protein],
    workspace: Workspace,
    progress: Callable[[int], object],
) -> None:
    """Fill the output folder with parts, or with each protein's files if the format has those."""
    writer = form.writer(model.tracks)
    parts = blocks(proteins, SEARCH_PART_RESIDUES if job.database else PART_RESIDUES, _weight)
    with _connect(str(job.scheduler), job.runtime or Runtime()) as client:
        # As the result of a task, and not scattered, the model outlives every worker that has it.
        cargo = pickle.dumps((replace(job, inputs=(), runtime=None), model, writer))
        shared = client.submit(_unpack, cargo, pure=False)
        results = _in_order(client, shared, parts, workspace.mark, progress)
        if writer.suffixes:
            write_output((p for _, part in results for p in part), writer, workspace)
        else:
            write_parts(results, form.suffix, workspace)


def _weight(protein: Protein) -> int:
    """Residues, and more for wide arrays, which would otherwise make a part of gigabytes."""
    return len(protein) + sum(array.nbytes for array in protein.arrays.values()) // 16


@contextmanager
def _connect(address: str, runtime: Runtime) -> Iterator[Any]:
    with ExitStack() as stack:
        target = stack.enter_context(local_cluster(runtime)) if address == "local" else address
        try:
            client = distributed.Client(target, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UnavailableError(f"no Dask scheduler answers at {address} ({error})") from None
        try:
            yield stack.enter_context(client)
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise UnavailableError(f"the Dask cluster gave up: {str(error)[:200]}") from None


def local_cluster(runtime: Runtime) -> Any:
    """A worker process for each of the runtime's threads, all on loopback and with no dashboard."""
    return distributed.LocalCluster(
        n_workers=runtime.thread_count(),
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        # Dask serves health checks here even with no dashboard, by default on every interface.
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=None,
        silence_logs=logging.CRITICAL,
    )


def _in_order(
    client: Any,
    shared: Any,
    parts: Iterable[list[Protein]],
    mark: Mark,
    progress: Callable[[int], object],
) -> Iterator[tuple[Mark, Any]]:
    """Each part's result, reading no further ahead than keeps the present workers busy."""
    pending: deque[tuple[Any, Mark, int]] = deque()

    def collect() -> tuple[Mark, Any]:
        future, reached, residues = pending.popleft()
        result = future.result()
        progress(residues)
        return reached, result

    for part in parts:
        mark = mark.after(part)
        # Bytes, since Dask would search a list of records for nested tasks.
        future = client.submit(_predict_part, shared, pickle.dumps(part), pure=False)
        pending.append((future, mark, sum(map(len, part))))
        while len(pending) >= TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1):
            yield collect()
    while pending:
        yield collect()


def _unpack(cargo: bytes) -> Any:
    return pickle.loads(cargo)


def _predict_part(shared: tuple[Job, Model, Writer], part: bytes) -> bytes | list[Prediction]:
    job, model, writer = shared
    predictions = job.predict(model, pickle.loads(part))
    if writer.suffixes:
        return list(predictions)
    contents = io.BytesIO()
    writer.write(predictions, contents)
    return contents.getvalue()
