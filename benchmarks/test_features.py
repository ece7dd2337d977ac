"""The speed of the features on one core, in CPU time."""

import time
from itertools import product

import numpy as np
import pytest

from deepcnf.errors import UnavailableError
from deepcnf.features import ENCODINGS, Features, esm
from deepcnf.records import AMINO_ACIDS, Protein

BATCH_PROTEINS = 100
PROFILED_PROTEINS = 500
ESM = "facebook/esm2_t6_8M_UR50D"

pytestmark = pytest.mark.benchmark(timer=time.process_time)


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    """A file with the shape of the published ProtVec vectors."""
    path, rng = tmp_path_factory.mktemp("protvec") / "vectors.tsv", np.random.default_rng(0)
    words = ["".join(letters) for letters in product(AMINO_ACIDS, repeat=3)]
    np.savetxt(path, np.column_stack([words, rng.random((8000, 100)).round(4)]), "%s")
    return path


def measure(benchmark, work, proteins):
    benchmark.pedantic(work, rounds=3, warmup_rounds=1)
    benchmark.extra_info["rate"] = sum(map(len, proteins)) / benchmark.stats.stats.min


def measure_encoding(benchmark, name, proteins):
    features = Features([name])

    def encode():
        for start in range(0, len(proteins), BATCH_PROTEINS):
            features.encode(proteins[start : start + BATCH_PROTEINS])

    measure(benchmark, encode, proteins)


@pytest.mark.parametrize("name", [name for name in ENCODINGS if name not in ("pssm", "hmm")])
def test_sequence_encodings(benchmark, name, proteome, vectors):
    measure_encoding(benchmark, f"{name}:{vectors}" if "protvec" in name else name, proteome)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("pssm", "pssm"), ("hmm", "hhm"), *product(["paper", "profile"], ["pssm", "frequencies"])],
)
def test_profile_features(benchmark, name, kind, proteome):
    """Real lengths with made-up profiles, since the time does not depend on the values."""
    rng = np.random.default_rng(0)

    def profiled(protein):
        shape = len(protein), 20
        array = rng.integers(-8, 9, shape, np.int8) if kind == "pssm" else rng.random(shape, "f4")
        return Protein(protein.id, protein.sequence, arrays={kind: array})

    measure_encoding(benchmark, name, list(map(profiled, proteome[:PROFILED_PROTEINS])))


@pytest.mark.parametrize("loop", ["deepcnf", "transformers-8", "transformers-32"])
def test_esm(benchmark, loop, proteome):
    """Ours against a plain loop over length-sorted batches of 8 or 32, in the same precision.

    The proteins have nearly one length, so the plain loop wastes little on padding.
    """
    try:
        ours = esm.load(ESM)
    except UnavailableError as error:
        pytest.skip(str(error))
    import torch
    from transformers import AutoTokenizer

    proteins = [protein for protein in proteome if 200 <= len(protein) < 220][:32]
    tokenize, network = AutoTokenizer.from_pretrained(ESM), ours._network

    @torch.inference_mode()
    def plain():
        size = int(loop.removeprefix("transformers-"))
        sequences = sorted((protein.sequence for protein in proteins), key=len)
        for start in range(0, len(sequences), size):
            tokens = tokenize(sequences[start : start + size], padding=True, return_tensors="pt")
            network(**tokens.to(network.device)).last_hidden_state.cpu()

    features = Features(["esm2-8m"])
    measure(
        benchmark, (lambda: features.encode(proteins)) if loop == "deepcnf" else plain, proteins
    )
