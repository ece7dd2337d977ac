"""Jobs on real Dask clusters, on loopback."""

import os
import signal
import socket

import psutil
import pytest
from distributed import Client

from deepcnf.errors import UnavailableError
from deepcnf.model import Runtime
from deepcnf.pipeline import Job, cluster


@pytest.fixture(scope="module")
def workers():
    with cluster.local_cluster(Runtime(threads=2)) as local, Client(local) as client:
        yield client


@pytest.fixture
def job(tiny, fasta, workers, monkeypatch):
    """Makes a job of about twenty parts."""
    monkeypatch.setattr(cluster, "PART_RESIDUES", 2_000)
    address = workers.scheduler.address
    return lambda out, **options: Job([fasta], out, model=tiny, scheduler=address, **options)


@pytest.fixture
def local_rows(predict, fasta, capsys):
    predict(fasta)
    return capsys.readouterr().out.splitlines()[1:]


def rows(folder):
    return [row for part in sorted(folder.iterdir()) for row in part.read_text().splitlines()[1:]]


def test_the_parts_make_the_local_result(job, local_rows, tmp_path):
    job(out := tmp_path / "out").run()
    assert len(list(out.iterdir())) > 15
    assert rows(out) == local_rows


def test_a_shorter_result_leaves_no_stale_parts(job, local_rows, tmp_path):
    job(out := tmp_path / "out").run()
    job(out, shard=(1, 4)).run()
    assert rows(out) == local_rows[::4]


def test_files_for_each_protein_are_the_local_ones(job, predict, fasta, tmp_path, contents):
    job(tmp_path / "dask.ss2").run()
    predict(fasta, "-o", tmp_path / "local.ss2")
    assert contents(tmp_path / "dask.ss2") == contents(tmp_path / "local.ss2")


def test_an_interrupted_job_resumes(job, tmp_path, contents):
    def interrupt(residues):
        seen.append(residues)
        if len(seen) == 9:
            raise KeyboardInterrupt

    seen, out = [], tmp_path / "out.parquet"
    with pytest.raises(KeyboardInterrupt):
        job(out).run(progress=interrupt)
    assert job(out, resume=True).run().resumed > 0
    job(tmp_path / "clean.parquet").run()
    assert contents(out) == contents(tmp_path / "clean.parquet")


def test_work_in_flight_is_bounded(job, tmp_path, monkeypatch):
    submitted, collected, ahead, submit = [], [], [], Client.submit

    def spy(client, *args, **options):
        submitted.append(args[0])
        ahead.append(submitted.count(cluster._predict_part) - len(collected))
        return submit(client, *args, **options)

    monkeypatch.setattr(Client, "submit", spy)
    job(tmp_path / "out").run(progress=collected.append)
    assert max(ahead) == 2 * cluster.TASKS_PER_THREAD < len(collected)


def test_everything_listens_on_loopback_and_there_is_no_dashboard(workers):
    processes = [psutil.Process(), *map(psutil.Process, workers.run(os.getpid).values())]
    sockets = [
        c for process in processes for c in process.net_connections() if c.status == "LISTEN"
    ]
    assert {connection.laddr.ip for connection in sockets} == {"127.0.0.1"}
    assert not workers.cluster.scheduler.http_application.applications


def test_a_killed_worker_loses_nothing(job, workers, local_rows, tmp_path):
    victims = list(workers.run(os.getpid).values())[:1]

    def kill(residues):
        if victims:
            os.kill(victims.pop(), signal.SIGKILL)

    job(tmp_path / "out").run(progress=kill)
    assert not victims
    assert rows(tmp_path / "out") == local_rows


def test_the_command_starts_a_cluster_of_its_own(predict, fasta, local_rows, tmp_path):
    assert predict(fasta, "-o", tmp_path / "out", "--scheduler", "local", "--threads", 1) == 0
    assert rows(tmp_path / "out") == local_rows


def test_a_scheduler_that_is_not_there(tiny, fasta, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Held, so that the port is nobody else's; it never listens.
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(UnavailableError, match="no Dask scheduler answers"):
            Job([fasta], tmp_path / "out", model=tiny, scheduler=address).run()
    assert list(tmp_path.iterdir()) == [fasta]
