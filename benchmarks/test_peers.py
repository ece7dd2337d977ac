"""The engine against the general ones. Ours includes the CRF and has real, ragged lengths."""

import pytest

from benchmarks.timing import race
from benchmarks.workloads import (
    PAPER,
    VARIANTS,
    first,
    gradient,
    prediction,
    shape_of,
    weights_for,
)
from deepcnf.model import Network, Runtime
from deepcnf.model.file import bundled_names

peers = pytest.importorskip("benchmarks.peers", reason="needs the bench extra")


@pytest.fixture(autouse=True)
def one_torch_thread():
    """Put back afterwards: PyTorch sets OpenMP's count, which is our default too."""
    before = peers.torch.get_num_threads()
    peers.torch.set_num_threads(1)
    yield
    peers.torch.set_num_threads(before)


def race_prediction(benchmark, shape, runtime, lengths, target, batches=peers.BATCHES, rounds=7):
    ours, network = prediction(shape, runtime, lengths), Network(shape, weights_for(shape), runtime)
    assert race(benchmark, ours, peers.predictors(network, batches), target, rounds) > 1


@pytest.mark.parametrize(
    ("runtime", "target"),
    [("avx2", 4), ("avx512", 3), ("avx512-bfloat16", None), ("amx-bfloat16", 2)],
    indirect=["runtime"],
)
def test_paper_shape(benchmark, runtime, target, lengths):
    race_prediction(benchmark, PAPER, runtime, first(lengths, 40_000), target, rounds=15)


@pytest.mark.parametrize("name", [name for name in bundled_names() if name != "paper"])
def test_bundled_shape(benchmark, name, lengths):
    race_prediction(benchmark, shape_of(name), Runtime(1), first(lengths, 20_000), 2)


@pytest.mark.parametrize("name", VARIANTS)
def test_other_shape(benchmark, name, lengths):
    race_prediction(benchmark, shape_of(name), Runtime(1), first(lengths, 20_000), 1)


@pytest.mark.parametrize("name", ["paper", "sequence"])
@pytest.mark.parametrize(
    ("count", "length", "target"),
    [(1, 300, 2), (1, 34_350, 1), (500, 15, 1), (1, 15, 1)],
    ids=["one protein", "titin", "peptides", "one peptide"],
)
def test_length(benchmark, name, count, length, target):
    batches, rounds = [(count, length)], 30 if count * length < 1000 else 3
    race_prediction(
        benchmark, shape_of(name), Runtime(1), [length] * count, target, batches, rounds
    )


@pytest.mark.parametrize("name", ["paper", "sequence"])
@pytest.mark.parametrize(
    ("runtime", "target"),
    [("avx2", 4), ("avx512", 4), ("avx512-bfloat16", 2.5), ("amx-bfloat16", 2.5)],
    indirect=["runtime"],
)
def test_loss_and_gradient(benchmark, name, runtime, target, lengths):
    shape = shape_of(name)
    others = peers.trainers(Network(shape, weights_for(shape), runtime))
    assert race(benchmark, gradient(shape, runtime, first(lengths, 33_000)), others, target, 5) > 1
