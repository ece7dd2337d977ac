import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import entropy

from deepcnf.errors import InputError
from deepcnf.features import Features, neff
from deepcnf.features.profiles import log_odds
from deepcnf.io import read_proteins, read_table
from deepcnf.records import AMINO_ACIDS, Protein

SEQUENCE = "MQIFVKTLTGKXITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDG"


def protein(*kinds, sequence=SEQUENCE, seed=0):
    rng, shape = np.random.default_rng(seed), (len(sequence), 20)
    arrays = {
        kind: rng.integers(-9, 9, shape, np.int8)
        if kind.startswith("pssm")
        else rng.dirichlet([0.2] * 20, len(sequence)).astype(np.float32)
        for kind in kinds
    }
    return Protein("p", sequence, arrays=arrays)


def with_arrays(source, **arrays):
    return Protein(source.id, source.sequence, arrays=arrays)


def test_the_papers_42(encode):
    p = protein("pssm")
    rows = encode("paper", p)
    assert_allclose(rows[:, :20], expit(p.arrays["pssm"].astype(float)), rtol=1e-6)
    assert rows[:, 20].tolist() == [letter == "X" for letter in SEQUENCE]
    assert_array_equal(rows[:, 21:], encode("one-hot", p))


def test_pssm_second_pssm_and_hmm(encode):
    p = protein("pssm", "pssm2", "hhm")
    first, second, emissions = (array.astype(float) for array in p.arrays.values())
    expected = np.hstack([expit(first), expit(second), emissions])
    assert_allclose(encode("pssm+pssm2+hmm", p), expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["paper", "profile", "pssm"])
def test_a_pssm_encodes_alike_with_and_without_its_percentages(name, encode):
    both = protein("pssm", "frequencies")
    assert_array_equal(
        encode(name, both), encode(name, with_arrays(both, pssm=both.arrays["pssm"]))
    )


def test_an_hmm_encodes_as_its_frequencies(encode):
    p = protein("hhm")
    alike = with_arrays(p, frequencies=p.arrays["hhm"])
    assert_array_equal(encode("profile+paper", p), encode("profile+paper", alike))


def test_no_relatives_is_no_profile(encode):
    bare = protein()
    blosum = np.where(encode("one-hot", bare)[:, 20:], -1, encode("blosum62", bare))
    lone = with_arrays(bare, frequencies=encode("one-hot", bare)[:, :20])
    assert not encode("profile", bare, lone, with_arrays(bare, pssm=blosum)).any()
    assert_array_equal(log_odds(lone).T, blosum)


def test_rows_that_no_relative_reaches_are_zero(encode):
    p = protein("frequencies")
    p.arrays["frequencies"][5] = 0
    p.arrays["frequencies"][20:] = encode("one-hot", p)[20:, :20]
    informed = encode("profile", p).any(axis=1)
    assert np.flatnonzero(~informed).tolist() == [5, *range(40, len(p))]


def test_profile_columns_give_back_the_pssm(encode):
    p = protein("pssm", sequence=AMINO_ACIDS)
    rows = encode("profile", p)
    scores = 2 * rows[:, :20] + rows[:, 20:21] + encode("blosum62", p)
    assert_allclose(scores, p.arrays["pssm"].clip(-8), atol=1e-5)
    assert rows[:, 21:].tolist() == [[1, 0]] * 20


@given(
    st.lists(
        st.tuples(st.integers(1, 70), st.sampled_from(["pssm", "frequencies", "hhm"])),
        min_size=1,
        max_size=6,
    )
)
def test_a_protein_has_the_same_bits_in_any_batch(shapes):
    features = Features(["paper", "profile"])
    batch = [protein(kind, sequence=(SEQUENCE * 2)[:n], seed=n) for n, kind in shapes]
    assert features.encode(batch).tobytes() == b"".join(
        features.encode([p]).tobytes() for p in batch
    )


def test_neff_is_the_mean_of_exp_entropy():
    p = protein("frequencies", "pssm")
    frequencies = p.arrays["frequencies"]
    expected = pytest.approx(np.exp(entropy(frequencies, axis=1)).mean(), rel=1e-5)
    assert neff(p) == expected
    assert neff(with_arrays(p, hhm=frequencies * 0.9)) == expected
    assert neff(Protein("p", "AX", arrays={"frequencies": np.eye(2, 20, 19)})) == 1
    assert neff(Protein("p", "A", arrays={"hhm": np.full((1, 20), 0.05)})) == pytest.approx(20)
    assert neff(protein("pssm")) is None
    assert neff(protein()) is None


@pytest.mark.parametrize(
    ("name", "arrays", "message"),
    [
        ("paper", {}, "need a profile"),
        ("hmm", {"pssm": np.zeros((2, 20))}, "need its hhm array"),
        ("pssm2", {"pssm": np.zeros((2, 20))}, "need its pssm2 array"),
        ("profile", {"pssm": np.zeros((3, 20))}, r"shape \(3, 20\), not \(2, 20\)"),
        ("profile", {"hhm": np.zeros((2, 21))}, r"shape \(2, 21\), not \(2, 20\)"),
        ("profile", {"frequencies": np.full((2, 20), np.nan)}, "not finite"),
    ],
)
def test_a_missing_or_bad_profile_is_refused_by_id(name, arrays, message, encode):
    with pytest.raises(InputError, match=f"^bad: .*{message}"):
        encode(name, protein("pssm", "pssm2", "hhm"), Protein("bad", "AC", arrays=arrays))


def derived_and_real(path):
    """Both from one PSSM file. PSI-BLAST's versions differ, so no formula matches them all."""
    (p,) = read_proteins(path)
    derived = log_odds(with_arrays(p, frequencies=p.arrays["frequencies"])).T
    return derived.ravel(), p.arrays["pssm"].ravel()


@pytest.mark.parametrize("name", ["1a1xA", "5LOSA", "6GGP_A", "d4mjra1", "ubq"])
def test_derived_log_odds_are_near_those_of_real_pssms(name, data):
    derived, real = derived_and_real(data / "samples" / "profiles" / f"{name}.pssm")
    assert np.sqrt(np.mean((derived - real) ** 2)) < 0.85
    assert np.corrcoef(derived, real)[0, 1] > 0.97


@pytest.mark.skipif(not shutil.which("psiblast"), reason="needs the psiblast program")
def test_derived_log_odds_follow_psiblasts_for_a_made_up_family(tmp_path, encode):
    rng, query = np.random.default_rng(0), SEQUENCE.replace("X", "T") * 2
    odds = 2 ** (encode("blosum62", query) / 2).astype(float)
    columns = [rng.choice(list(AMINO_ACIDS), 7, p=row / row.sum()) for row in odds]
    rows = [query, *map("".join, zip(*columns, strict=True))]
    (tmp_path / "msa").write_text("".join(f">s{k}\n{row}\n" for k, row in enumerate(rows)))
    (tmp_path / "subject").write_text(f">s\n{query}\n")
    command = "psiblast -in_msa msa -subject subject -out_ascii_pssm p.pssm"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    assert np.corrcoef(*derived_and_real(tmp_path / "p.pssm"))[0, 1] > 0.95


@pytest.mark.parametrize("kind", ["pssm", "hhm"])
def test_real_profiles_are_centred_and_of_unit_scale(kind, data, encode):
    proteins = read_table(data / "train" / "hhblits.tsv.gz")[:100]
    rows = encode("profile", *(with_arrays(p, **{kind: p.arrays[kind]}) for p in proteins))[:, :20]
    assert abs(rows.mean(axis=0)).max() < 0.3
    assert 0.6 < rows.std(axis=0).min() < rows.std(axis=0).max() < 1.5
