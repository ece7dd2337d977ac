import hashlib
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from deepcnf.errors import InputError, UnavailableError
from deepcnf.features import Features, esm
from deepcnf.records import AMINO_ACIDS, Protein

NAME = "facebook/esm2_t6_8M_UR50D"
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"


@pytest.fixture(scope="module")
def model():
    try:
        return esm.load(NAME)
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture
def folder(tmp_path):
    """A tiny ESM-2 with random weights."""
    transformers = pytest.importorskip("transformers")
    tokens = ["<cls>", "<pad>", "<eos>", "<unk>", *AMINO_ACIDS, "X", "<mask>"]
    config = transformers.EsmConfig(
        vocab_size=len(tokens), pad_token_id=1, mask_token_id=len(tokens) - 1, hidden_size=8,
        num_hidden_layers=1, num_attention_heads=1, intermediate_size=8,
        position_embedding_type="rotary",
    )  # fmt: skip
    transformers.EsmForMaskedLM(config).save_pretrained(tmp_path / "tiny")
    (tmp_path / "tiny" / "vocab.txt").write_text("\n".join(tokens))
    return tmp_path / "tiny"


def cached_files():
    return sorted(Path(os.environ["DEEPCNF_CACHE"]).rglob("*.npy"))


def assert_equal_up_to_bfloat16(actual, expected):
    assert actual.shape == expected.shape
    assert np.std(np.subtract(actual, expected, dtype=float)) < 0.03 * np.std(expected, dtype=float)


@given(st.integers(1, 40_000))
@example(1022)
@example(1023)
@example(34_350)
def test_windows_cover_each_residue_once_and_away_from_their_edges(length):
    sequence = "".join(map(chr, range(length)))
    windows = esm.windows(sequence)
    assert "".join(window.letters[window.kept] for window in windows) == sequence
    assert {len(window.letters) for window in windows} == {min(length, 1022)}
    assert all(window.kept.start >= 128 for window in windows[1:])
    assert all(window.kept.stop <= 1022 - 128 for window in windows[:-1])


def test_embeddings_are_the_last_hidden_state(model, encode):
    import torch
    from transformers import AutoTokenizer, EsmModel

    sequence = UBIQUITIN + "XBZUO"
    with torch.inference_mode():
        tokens = AutoTokenizer.from_pretrained(NAME)(sequence, return_tensors="pt")
        hidden = EsmModel.from_pretrained(NAME)(**tokens).last_hidden_state
    rows = encode("esm2-8m", sequence)
    assert_equal_up_to_bfloat16(rows, hidden[0, 1:-1].numpy())
    assert_array_equal(rows, rows.astype(np.float16))
    assert not cached_files()


def test_letters_without_a_token_keep_their_places(model, encode):
    assert_array_equal(encode("esm2-8m", "MJ**JK"), encode("esm2-8m", "MXXXXK"))


def test_batches_give_what_each_protein_gives_alone(model, monkeypatch):
    sequences = [UBIQUITIN[:30], UBIQUITIN, "M", UBIQUITIN[:30]]
    alone = np.concatenate([model.embed([sequence])[0] for sequence in sequences])
    if model.batch_tokens == 1:
        assert_array_equal(np.concatenate(model.embed(sequences, threads=1)), alone)
    monkeypatch.setattr(model, "batch_tokens", 160)
    assert_equal_up_to_bfloat16(np.concatenate(model.embed(sequences)), alone)


def test_a_protein_as_long_as_titin_from_a_folder(folder, encode):
    sequence = "".join(np.random.default_rng(0).choice(list(AMINO_ACIDS), 34_350))
    rows, first, last = (
        encode(f"esm2:{folder}", part) for part in (sequence, sequence[:1022], sequence[-1022:])
    )
    assert rows.shape == (34_350, 8)
    assert_allclose([rows[:800], rows[-800:]], [first[:800], last[-800:]], atol=0.05)


def test_prepare_fills_the_cache_and_encode_reads_it(model, encode):
    features, proteins, seen = Features(["esm2-8m"]), [Protein("p", UBIQUITIN)] * 2, []
    fresh = features.encode(proteins)
    for _ in range(2):
        features.prepare(proteins, lambda *counts: seen.append(counts))
    assert seen == [(76, 76)]
    (path,) = cached_files()
    digest = hashlib.sha256(UBIQUITIN.encode()).hexdigest()
    assert path.parts[-3:] == ("embeddings", "esm2_t6_8M_UR50D", f"{digest}.npy")
    assert_array_equal(features.encode(proteins), fresh)
    np.save(path, np.ones((76, 320), np.float16))
    assert features.encode(proteins).min() == 1
    for size in (500, 0):
        os.truncate(path, size)
        assert_array_equal(features.encode(proteins), fresh)


def test_a_changed_folder_has_a_new_cache(folder):
    for _ in range(2):
        Features([f"esm2:{folder}"]).prepare([Protein("p", "MK")])
        os.utime(folder / "model.safetensors", (0, 0))
    assert len(cached_files()) == 2


@pytest.mark.parametrize("damaged", ["model.safetensors", "vocab.txt", "config.json"])
def test_a_damaged_folder_is_refused(damaged, folder, encode):
    os.truncate(folder / damaged, 3)
    with pytest.raises(InputError, match="tiny: not an ESM-2 model"):
        encode(f"esm2:{folder}", "MK")


def test_a_model_of_another_width_than_stored_is_refused(folder):
    features = Features.from_stored([f"esm2:{folder}"], {"features.0": np.array([9])})
    with pytest.raises(InputError, match="gives 8 features, not 9"):
        features.encode([Protein("p", "MK")])


def test_the_size_is_announced_before_a_download(folder, monkeypatch, caplog):
    hub = pytest.importorskip("huggingface_hub")

    def download(name, file):
        assert "someone/tiny (136 MB)" in caplog.text
        return str(folder / file)

    monkeypatch.setattr(hub, "get_hf_file_metadata", lambda url: SimpleNamespace(size=135_900_000))
    monkeypatch.setattr(hub, "hf_hub_download", download)
    assert Features(["esm2:someone/tiny"]).width == 8


def test_offline_with_an_empty_cache_says_what_to_download(tmp_path):
    pytest.importorskip("transformers")
    code = "from deepcnf.features import esm; esm.load('facebook/esm2_t12_35M_UR50D')"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=offline, capture_output=True, text=True)
    last = done.stderr.splitlines()[-1]
    assert "UnavailableError" in last
    assert "hf download facebook/esm2_t12_35M_UR50D" in last
