import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepcnf.errors import InputError
from deepcnf.io.predictions import read_predictions
from deepcnf.io.writers import Format
from deepcnf.pipeline import write_predictions
from deepcnf.records import Track

READABLE = ["tsv", "fasta", "json", "parquet", "ss2", "horiz", "raptorx"]


def one_file(predictions, name, path):
    with path.open("wb") as stream:
        tracks = [Track(*pair) for pair in predictions[0].states.items()]
        Format(name).writer(tracks).write(predictions, stream)
    return path


def assert_same(found, predictions, name):
    for ours, theirs in zip(predictions, found, strict=True):
        tracks = {"ss3"} if name in ("ss2", "horiz") else set(ours.labels)
        assert (theirs.id, theirs.sequence, theirs.model) == (ours.id, ours.sequence, ours.model)
        assert theirs.labels == {track: ours.labels[track] for track in tracks}
        assert set(theirs.probabilities) == (set() if name in ("tsv", "fasta", "horiz") else tracks)
        for track, table in theirs.probabilities.items():
            assert theirs.states[track] == ours.states[track]
            np.testing.assert_allclose(table, ours.probabilities[track], atol=5.01e-4)
        if name in READABLE[:4]:
            assert (theirs.confidence, theirs.neff) == (pytest.approx(0.8125, abs=1e-3), ours.neff)


@pytest.mark.parametrize("name", [*READABLE, "json.gz", "raptorx.zst"])
def test_what_is_written_reads_back(predictions, tmp_path, name):
    write_predictions(predictions, tmp_path / f"out.{name}")
    found = sorted(read_predictions(tmp_path / f"out.{name}"), key=len)
    assert_same(found, sorted(predictions, key=len), name.split(".")[0])


@pytest.mark.parametrize("name", READABLE)
def test_a_stream_reads_back_under_any_name(predictions, tmp_path, name):
    assert_same(read_predictions(one_file(predictions, name, tmp_path / "x")), predictions, name)


@pytest.mark.parametrize("name", READABLE[:4])
def test_a_folder_of_parts_with_a_track_of_the_users(make, tmp_path, name):
    made = [make(f"p{k}", 30 + k, [Track("topology", "-M=")]) for k in range(3)]
    for k, prediction in enumerate(made):
        write_predictions(prediction, tmp_path / f"part-{k}.{name}")
    assert_same(read_predictions(tmp_path), made, name)


@pytest.mark.parametrize("name", READABLE)
def test_a_file_cut_inside_a_record_is_refused(make, tmp_path, name):
    path = one_file([make("p", 50)], name, tmp_path / "cut")
    contents = path.read_bytes()
    path.write_bytes(contents[: {"tsv": -60, "horiz": -70}.get(name, -12)])
    with pytest.raises(InputError, match="cut"):
        list(read_predictions(path))


@given(st.sampled_from([*READABLE[:3], *READABLE[4:]]), st.floats(0, 1), st.binary(max_size=4))
def test_damage_gives_an_input_error_or_a_whole_prediction(make, tmp_path_factory, name, at, junk):
    path = one_file([make("p", 7), make("q", 8)], name, tmp_path_factory.getbasetemp() / "damaged")
    contents = path.read_bytes()
    cut = int(at * len(contents))
    path.write_bytes(contents[:cut] + junk + contents[cut + 2 :])
    try:
        found = list(read_predictions(path))
    except InputError as error:
        assert "damaged" in str(error)
    else:
        assert all(len(x) == len(p) for p in found for x in (p.labels | p.probabilities).values())


@pytest.mark.parametrize("name", READABLE[:4])
def test_an_empty_shard_in_a_folder_is_passed_over(make, tmp_path, name):
    made = [make()]
    one_file(made, name, tmp_path / f"1.{name}")
    with (tmp_path / f"2.{name}").open("wb") as stream:
        Format(name).writer([Track(*pair) for pair in made[0].states.items()]).write([], stream)
    assert_same(read_predictions(tmp_path), made, name)


@pytest.mark.parametrize(("text", "cause"), [("", "is empty"), ("# PSIPRED VFORMAT", "cut off")])
def test_a_file_without_residues_says_so(tmp_path, text, cause):
    (tmp_path / "a.ss2").write_text(text)
    with pytest.raises(InputError, match=cause):
        list(read_predictions(tmp_path / "a.ss2"))


def test_two_programs_in_one_folder_are_not_mixed(make, tmp_path):
    first, second = make(), make()
    second.labels["ss3"] = "C" * len(second)
    write_predictions(first, tmp_path, "ss2")
    write_predictions(second, tmp_path, "raptorx")
    with pytest.raises(InputError, match="files that disagree"):
        list(read_predictions(tmp_path))


def test_what_holds_no_predictions_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no predictions"):
        list(read_predictions(tmp_path))
    (tmp_path / "a.fasta").write_text(">a\nMKV\n")
    with pytest.raises(InputError, match="not predictions"):
        list(read_predictions(tmp_path / "a.fasta"))


def test_every_real_sample_agrees_with_its_folder(data):
    for folder, tracks in (("psipred", 1), ("raptorx", 4)):
        (whole,) = read_predictions(data / "samples/outputs" / folder)
        assert (whole.id, len(whole), len(whole.probabilities)) == ("ubq", 76, tracks)
        for file in (data / "samples/outputs" / folder).iterdir():
            (part,) = read_predictions(file)
            assert part.labels.items() <= whole.labels.items()


@pytest.mark.parametrize("folder", ["psipred", "raptorx"])
def test_real_samples_are_written_back_line_for_line(data, tmp_path, folder):
    def lines(path):
        # Three decimals are too few to give back every digit of PSIPRED's confidence.
        return re.sub(r"(?m)^(#|Conf: \d).*", r"\1", path.read_text()).split("\n")

    (prediction,) = read_predictions(data / "samples/outputs" / folder)
    for name in {"psipred": ["ss2", "horiz"]}.get(folder, [folder]):
        write_predictions(prediction, tmp_path, name)
    for file in tmp_path.iterdir():
        assert lines(file) == lines(data / "samples/outputs" / folder / file.name)
