"""The two commands that take a labelled table with a model or a file of predictions."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest

from deepcnf.cli import main
from deepcnf.features import Features
from deepcnf.model import Architecture, Model, Network, Runtime
from deepcnf.records import AMINO_ACIDS, DISORDER, SS8


def write_table(name, *rows):
    Path(name).write_text("".join("\t".join(row.split()) + "\n" for row in rows))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table("true.tsv", "id sequence ss8", "a MKVL HG?E", "'=b GSW LLT")
    write_table("calls.tsv", "id sequence ss3", "other MK CC", "'=b GSW CCH", "a MKVL HHHE")


@pytest.fixture
def command(capsys):
    def run(line, status=0):
        assert main(line.split()) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    return run


@pytest.fixture
def tiny():
    """A random model, and a table of random proteins with holes in their labels."""
    rng = np.random.default_rng(0)
    shape = Architecture.stack(21, [8, 2], layers=1, width=16, window=3)
    network = Network(shape, 5 * shape.initial_weights(rng), Runtime())
    Model.create(network, Features(["one-hot"]), [SS8, DISORDER], "tiny").save("tiny.safetensors")
    alphabets = [list(AMINO_ACIDS), [*SS8.states, "?"], list("DO?")]
    rows = [
        " ".join([f"p{k}", *("".join(rng.choice(a, 50)) for a in alphabets)]) for k in range(20)
    ]
    write_table("random.tsv", "id sequence ss8 disorder", *rows)


def test_another_tools_predictions_are_matched_by_id(command):
    lines = command("evaluate true.tsv true.tsv --predictions calls.tsv --json").splitlines()
    scores = json.loads(lines[0])
    assert lines[0] == lines[1]
    assert (scores["q8"], scores["q3"], scores["mapping"]) == (None, 83.3333, "standard")
    text = command("evaluate true.tsv --predictions calls.tsv --mapping strict")
    assert "Q3 66.7" in text
    assert "strict mapping (Q3 standard 83.3, jpred 66.7)" in text


def test_piped_predictions_serve_several_tables(command):
    write_table("more.tsv", "id sequence ss8", "other MK LL")
    reader, writer = os.pipe()
    with os.fdopen(reader), os.fdopen(writer, "w") as pipe:
        pipe.write(Path("calls.tsv").read_text())
        pipe.close()
        text = command(f"evaluate true.tsv more.tsv --predictions /dev/fd/{reader} --json")
    assert [json.loads(line)["q3"] for line in text.splitlines()] == [83.3333, 100]


def test_each_proteins_scores_go_to_stdout_or_to_a_folder_that_exists(command):
    line = "evaluate true.tsv --predictions calls.tsv --json --per-protein"
    assert command(f"{line} -").splitlines()[1].startswith("table\tid\t")
    assert not Path("-").exists()
    assert "no such folder" in command(f"{line} no/each.tsv", 1)


def test_a_model_and_its_own_output_score_alike(command, tiny):
    direct = json.loads(command("evaluate random.tsv --model tiny.safetensors --json"))
    for name in ("out.tsv", "out.json"):
        command(f"predict random.tsv --model tiny.safetensors -o {name}")
        reread = json.loads(command(f"evaluate random.tsv --predictions {name} --json"))
        for key in ("q8", "q3", "sov", "models"):
            assert reread[key] == direct[key]
    assert [name.split("@")[0] for name in direct["models"]] == ["tiny"]
    assert 0.3 < direct["tracks"]["disorder"]["auc"] < 0.7


def test_profiles_give_accuracy_by_neff(command):
    np.savez("some.frequencies.npz", a=np.tile([1] * 5 + [0] * 15, (4, 1)))
    line = "evaluate true.tsv --predictions calls.tsv --profiles some.frequencies.npz"
    groups = json.loads(command(f"{line} --json"))["by_neff"]
    assert groups == [{"neff": [4, 6], "proteins": 1, "accuracy": {"ss3": 100}}]
    assert command(line).splitlines()[-1].split() == ["4", "to", "6", "1", "100.0"]


def test_scores_by_protein_and_a_picture(command):
    command("evaluate true.tsv --predictions calls.tsv --per-protein each.tsv --plot scores.svg")
    rows = csv.DictReader(Path("each.tsv").read_text().splitlines(), delimiter="\t")
    assert [(r["id"], r["ss3_accuracy"]) for r in rows] == [("a", "100.0"), ("'=b", "66.6667")]
    assert "ss3 (standard): 83.3%" in Path("scores.svg").read_text()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a MKVL HHHE"], "no prediction for 1 of 2 proteins, starting with =b"),
        (["a MKVL HHHE", "a MKVL CCCC", "=b GSW CCC"], "a has two different predictions"),
        (["a MKV HHH", "=b GSW CCC"], "true.tsv, line 2: a has 4 residues, but its prediction in"),
    ],
)
def test_incomplete_predictions_get_no_score(command, rows, message):
    write_table("calls.tsv", "id sequence ss3", *rows)
    assert message in command("evaluate true.tsv --predictions calls.tsv", 1)


def test_plot_shows_a_tables_labels_under_the_prediction(command):
    text = command("plot true.tsv --predictions calls.tsv --id a")
    assert text.splitlines()[2:] == ["sequence   MKVL", "structure  HHHE", "reference  HH?E"]
    assert "reference" not in command("plot --predictions calls.tsv")


def test_plot_writes_one_protein_or_many(command, tiny):
    Path("one.fasta").write_text(">one\nMKVLAAGIW\n")
    command("plot one.fasta --model tiny.safetensors -o one.png --region 2-5")
    assert Path("one.png").read_bytes().startswith(b"\x89PNG")
    command("plot --predictions calls.tsv -o all.pdf")
    assert b"/Count 3" in Path("all.pdf").read_bytes()
    command("plot random.tsv --model tiny.safetensors -o report.html")
    assert '["p19",50,' in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plot true.tsv -o a.png", "choose with --id"),
        ("plot true.tsv --id z -o a.png", "no protein has the id z"),
        ("plot true.tsv --id z -o a.html", "no protein has the id z"),
        ("plot true.tsv -o a.gif", "ends in .png, .svg or .pdf"),
        ("evaluate true.tsv --plot missing/a.png", "no such folder"),
        ("evaluate true.tsv --per-protein true.tsv", "would overwrite an input"),
    ],
)
def test_a_refusal_leaves_no_file(command, line, message):
    assert message in command(f"{line} --predictions calls.tsv", 1)
    assert sorted(path.name for path in Path().iterdir()) == ["calls.tsv", "true.tsv"]
