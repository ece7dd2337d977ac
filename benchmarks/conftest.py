import random

import pytest

from benchmarks.timing import cpu_name
from deepcnf import read_proteins
from deepcnf.errors import UnavailableError
from deepcnf.model import Runtime

SUMMARY = []


@pytest.fixture(scope="session")
def human(data):
    return data / "proteomes" / "human.fasta.gz"


@pytest.fixture(scope="session")
def proteome(human):
    return list(read_proteins(human))


@pytest.fixture(scope="session")
def sample(proteome):
    """A thousand random human proteins."""
    return random.Random(0).sample(proteome, 1000)


@pytest.fixture(scope="session")
def lengths(sample):
    return [len(protein) for protein in sample]


@pytest.fixture
def runtime(request):
    """One thread of the kernel that a parameter such as `avx2` or `amx-bfloat16` names."""
    backend, _, precision = request.param.partition("-")
    try:
        return Runtime(1, precision or "float32", backend)
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def summarise(benchmark, request):
    yield
    facts = benchmark.extra_info
    if "rate" not in facts:
        return
    rates = {"ours": facts["rate"], **facts.get("others", {})}
    notes = [f"{name} {rate / 1000:,.1f}" for name, rate in rates.items()]
    if "ratio" in facts:
        notes.append(f"ratio {facts['ratio']:.2f}")
    if facts.get("target"):
        verdict = "met" if facts["ratio"] >= facts["target"] else "MISSED"
        notes.append(f"target {facts['target']:.2f} {verdict}")
    if "megabytes" in facts:
        notes.append(f"peak MB {facts['megabytes']}")
    SUMMARY.append(f"{request.node.name}: {', '.join(notes)}")


def pytest_terminal_summary(terminalreporter):
    if SUMMARY:
        terminalreporter.section(f"thousands of residues a second on {cpu_name()}")
        terminalreporter.line("\n".join(SUMMARY))
