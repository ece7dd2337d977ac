import multiprocessing
import os
import random
import shutil
import signal
import time

import pytest

from deepcnf.errors import InputError
from deepcnf.model import Model
from deepcnf.pipeline import Job
from deepcnf.pipeline.workspace import open_workspace

pytestmark = pytest.mark.usefixtures("small_blocks")


@pytest.fixture
def interrupt(tiny):
    """Runs a job until Ctrl-C comes, about halfway through."""

    def run(source, out):
        seen = []

        def progress(residues):
            seen.append(residues)
            if sum(seen) > 20_000:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            Job([source], out, model=tiny, skip_invalid=True).run(progress=progress)

    return run


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", ["tsv", "json.gz", "parquet", "html", "ss2"])
def test_twenty_kills_at_random_moments_change_no_byte(predict, fasta, tmp_path, contents, name):
    clean, out = tmp_path / f"clean.{name}", tmp_path / f"out.{name}"
    predict(fasta, "-o", clean)
    start = time.monotonic()
    predict(fasta, "-o", clean, "--resume")
    duration, rng, kills = time.monotonic() - start, random.Random(0), 0
    while kills < 20:
        args = (fasta, "-o", out, "--resume", "--threads", rng.choice([1, 2]))
        child = multiprocessing.get_context("fork").Process(target=predict, args=args)
        child.start()
        child.join(rng.uniform(0, duration / 2))
        child.kill()
        child.join()
        assert child.exitcode in (0, -signal.SIGKILL)
        kills += child.exitcode != 0
        if out.exists():
            assert contents(out) == contents(clean)
            shutil.rmtree(out) if out.is_dir() else out.unlink()
    assert predict(fasta, "-o", out, "--resume") == 0
    assert contents(out) == contents(clean)
    assert sorted(tmp_path.iterdir()) == sorted([fasta, clean, out])


def test_finished_work_is_not_done_again(predict, interrupt, fasta, tmp_path, monkeypatch, capsys):
    fasta.write_text(f">bad\n\n{fasta.read_text()}")
    predict(fasta, "-o", tmp_path / "clean.tsv")
    interrupt(fasta, out := tmp_path / "out.tsv")
    assert not out.exists()
    predicted, original = [], Model.predict_batch

    def spy(model, proteins, **options):
        predicted.extend(proteins)
        return original(model, proteins, **options)

    monkeypatch.setattr(Model, "predict_batch", spy)
    assert predict(fasta, "-o", out, "--resume") == 1
    assert f"resumed after {200 - len(predicted)} proteins" in capsys.readouterr().err
    assert len(predicted) < 150
    assert out.read_bytes() == (tmp_path / "clean.tsv").read_bytes()


def test_a_change_is_refused_and_the_work_kept(
    predict, interrupt, make_model, fasta, tmp_path, capsys
):
    interrupt(fasta, out := tmp_path / "out.tsv")
    changes = {
        "model": ["--model", make_model(seed=1)],
        "--viterbi": ["--viterbi"],
        "format": ["--format", "json"],
        "precision": ["--precision", "float64"],
        "shard": ["--shard", "1/2"],
        "input": [fasta],
    }
    for what, flags in changes.items():
        assert predict(fasta, *flags, "-o", out, "--resume") == 1
        assert f"{what} has changed" in capsys.readouterr().err
    assert predict(fasta, "-o", out, "--resume") == 0
    assert "resumed after" in capsys.readouterr().err


@pytest.mark.parametrize("disguised", [False, True])
def test_an_edited_input_is_refused(predict, interrupt, fasta, tmp_path, capsys, disguised):
    interrupt(fasta, out := tmp_path / "out.tsv")
    status = fasta.stat()
    fasta.write_text(fasta.read_text().replace(">p3\n" if disguised else ">p149\n", ">q3\n", 1))
    if disguised:
        os.utime(fasta, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert predict(fasta, "-o", out, "--resume") == 1
    assert "input has changed" in capsys.readouterr().err
    assert predict(fasta, "-o", out) == 0
    assert ">q3" in fasta.read_text() and "\nq3\t" in out.read_text()


def test_standard_input_resumes_too(predict, interrupt, fasta, tmp_path, monkeypatch, capsys):
    def feed(data):
        stdin.seek(0)
        stdin.write(data)
        stdin.seek(0)

    stdin = (tmp_path / "stdin").open("w+b", buffering=0)
    monkeypatch.setattr("sys.stdin", stdin)
    predict(fasta, "-o", tmp_path / "clean.tsv")
    feed(fasta.read_bytes())
    interrupt("-", out := tmp_path / "out.tsv")
    feed(fasta.read_bytes().replace(b">p3\n", b">q3\n"))
    assert predict("-", "-o", out, "--resume") == 1
    feed(fasta.read_bytes())
    assert predict("-", "-o", out, "--resume") == 0
    assert "resumed after" in capsys.readouterr().err
    assert out.read_bytes() == (tmp_path / "clean.tsv").read_bytes()
    stdin.close()


def test_a_second_run_on_one_output_is_refused(predict, tiny, fasta, tmp_path, capsys):
    predict(fasta, "-o", tmp_path / "clean.tsv")
    out, statuses = tmp_path / "out.tsv", set()

    def intrude(residues):
        statuses.update(predict(fasta, "-o", out, *flags) for flags in ([], ["--resume"]))

    Job([fasta], out, model=tiny).run(progress=intrude)
    assert statuses == {1}
    assert "another run is writing it" in capsys.readouterr().err
    assert out.read_bytes() == (tmp_path / "clean.tsv").read_bytes()


def test_a_link_in_place_of_the_workspace_is_not_followed(tmp_path):
    (precious := tmp_path / "precious").mkdir()
    (tmp_path / ".out.partial").symlink_to(precious)
    with (
        pytest.raises(InputError, match="in the way"),
        open_workspace(f"{tmp_path}/out", folder=False),
    ):
        pass
    assert not list(precious.iterdir())


def test_a_folder_taken_away_from_a_run_that_died_at_its_end_is_made_again(
    predict, fasta, tmp_path, monkeypatch, contents
):
    with monkeypatch.context() as patch:
        patch.setattr("deepcnf.pipeline.workspace._remove", lambda path: None)
        predict(fasta, "-o", out := tmp_path / "out.ss2", "--resume")
    taken = out.rename(tmp_path / "taken")
    assert predict(fasta, "-o", out, "--resume") == 0
    assert contents(out) == contents(taken)
