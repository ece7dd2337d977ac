"""Time and memory as the input grows, and two Dask workers against one.

These use a network of one small layer where they say so. That takes the same path through
reading, batching and writing in a twentieth of the time, and hides none of it behind the kernels.
"""

import os
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.commands import deepcnf, write_fasta
from benchmarks.timing import Work, race
from benchmarks.workloads import weights_for
from deepcnf import Model, Protein, load
from deepcnf.model import Architecture, Network, Runtime
from deepcnf.pipeline import Job
from deepcnf.records import MAX_RESIDUES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["small", "sequence"])
def model(request, tmp_path_factory):
    if request.param == "sequence":
        return "sequence"
    bundled, path = load(), tmp_path_factory.mktemp("model") / "small.safetensors"
    shape = Architecture.stack(
        21, bundled.network.architecture.states, layers=1, width=32, window=7
    )
    network = Network(shape, weights_for(shape), Runtime())
    Model.create(network, bundled.features, bundled.heads, "small").save(path)
    return path


def race_sizes(benchmark, model, folder, small, large):
    peaks = {}

    def work(name, proteins):
        source = write_fasta(folder / f"{name}.fasta", proteins)
        arguments = "predict", source, "--model", model, "-o", os.devnull
        return Work(lambda: peaks.update({name: deepcnf(*arguments)}), sum(map(len, proteins)))

    ratio = race(benchmark, work("large", large), {"a tenth": work("small", small)}, 0.95, rounds=1)
    benchmark.extra_info["megabytes"] = f"{peaks['large']} (a tenth: {peaks['small']})"
    assert ratio > 0.7 and peaks["large"] < 300


def test_ten_proteomes(benchmark, model, proteome, tmp_path):
    race_sizes(benchmark, model, tmp_path, proteome, proteome * 10)


def test_the_longest_protein(benchmark, model, proteome, tmp_path):
    text = "".join(protein.sequence for protein in proteome)[:MAX_RESIDUES]
    race_sizes(benchmark, model, tmp_path, [Protein("p", text[::10])], [Protein("p", text)])


def test_training_memory(benchmark, data, tmp_path):
    """The `sequence` network on a table of 10.4 million residues; the peak comes in a few steps."""
    (tmp_path / "recipe.toml").write_text(
        'init = "sequence"\ntraining = { residues = 300_000, batch = 6000, average = 0.999 }'
    )
    table = data / "train" / "structures.tsv.gz"
    arguments = "train", table, "--recipe", tmp_path / "recipe.toml", "-o", tmp_path / "out"
    peak = benchmark.pedantic(deepcnf, arguments)
    benchmark.extra_info.update(rate=300_000 / benchmark.stats.stats.min, megabytes=peak)
    assert peak < 1000


def test_two_dask_workers(benchmark, proteome, tmp_path):
    from deepcnf.pipeline.cluster import PART_RESIDUES, local_cluster

    count = np.searchsorted(np.cumsum([len(p) + 16 for p in proteome]), 19.9 * PART_RESIDUES)
    proteins = proteome[:count]
    job = Job([write_fasta(tmp_path / "in.fasta", proteins)], tmp_path / "out")
    with local_cluster(Runtime(1)) as one, local_cluster(Runtime(2)) as two:
        slow, fast = (
            Work(replace(job, scheduler=c.scheduler_address).run, sum(map(len, proteins)))
            for c in (one, two)
        )
        assert race(benchmark, fast, {"one worker": slow}, 1.7, rounds=1) > 1
