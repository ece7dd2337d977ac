"""The regression gate: each kernel's speed over the Eigen reference's, against `baseline.json`.

Times are CPU time on one thread, and the best of several turns. A ratio that falls short is
measured again, which can only bring each side nearer to its true speed. On a CPU with no baseline
the floors hold instead.

`DEEPCNF_BASELINE=write` records this CPU's ratios. `DEEPCNF_SLOWDOWN=0.3` adds that share to the
time of each call, to show that the gate can fail.
"""

import json
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pytest

import deepcnf
from benchmarks.timing import Work, cpu_name
from benchmarks.workloads import PAPER, gradient, prediction
from deepcnf.model import Runtime
from deepcnf.records import AMINO_ACIDS

BASELINE = Path(__file__).with_name("baseline.json")
MARGIN = 0.86
"""The share of its baseline that a ratio must reach; a slowdown of 30% leaves 0.77."""
ATTEMPTS, TURNS = 20, 3
LENGTHS = [90, 150, 240, 310, 420, 580, 1100]
FLOORS = {
    "portable": {"prediction": 2.0, "gradient": 1.5, "predict_many": 0.5},
    "wider": {"prediction": 4.0, "gradient": 3.0, "predict_many": 1.2},
}


def predict_many(runtime):
    model = deepcnf.load(threads=1, precision=runtime.precision, backend=runtime.backend)
    rng = np.random.default_rng(0)
    sequences = ["".join(rng.choice(list(AMINO_ACIDS), length)) for length in LENGTHS]
    return Work(lambda: list(model.predict_many(sequences)), sum(LENGTHS))


def slowed(work):
    def run():
        start = time.process_time()
        work.run()
        end = start + (time.process_time() - start) * factor
        while time.process_time() < end:
            pass

    factor = 1 + float(os.environ.get("DEEPCNF_SLOWDOWN", 0))
    return work._replace(run=run)


@pytest.mark.benchmark(timer=time.process_time)
@pytest.mark.parametrize("name", ["prediction", "gradient", "predict_many"])
@pytest.mark.parametrize(
    "runtime", ["portable", "avx2", "avx512", "avx512-bfloat16", "amx-bfloat16"], indirect=True
)
def test_speed_has_not_fallen(benchmark, runtime, name):
    engine = gradient if name == "gradient" else prediction
    ours = predict_many(runtime) if name == "predict_many" else engine(PAPER, runtime, LENGTHS)
    ours, yardstick = slowed(ours), engine(PAPER, Runtime(1, backend="eigen"), LENGTHS[:3])
    baselines, key = (
        json.loads(BASELINE.read_text()),
        f"{runtime.backend} {runtime.precision} {name}",
    )
    writing = os.environ.get("DEEPCNF_BASELINE") == "write"
    if baseline := baselines.get(cpu_name(), {}).get(key):
        needed = MARGIN * baseline
    else:
        warnings.warn(f"no baseline for {cpu_name()}: checking the floors", stacklevel=1)
        needed = FLOORS.get(runtime.backend, FLOORS["wider"])[name]

    benchmark.pedantic(ours.run, rounds=TURNS)
    rates = np.array([ours.residues / benchmark.stats.stats.min, 0])
    for _ in range(ATTEMPTS):
        for _ in range(TURNS):
            rates = np.maximum(rates, [w.rate(clock=time.process_time) for w in (ours, yardstick)])
        if (ratio := rates[0] / rates[1]) >= needed and not writing:
            break
        time.sleep(1)  # Other tenants of a shared machine are busy for seconds at a time.
    benchmark.extra_info.update(
        rate=rates[0], others={"eigen": rates[1]}, ratio=ratio, target=needed
    )
    if writing:
        baselines.setdefault(cpu_name(), {})[key] = round(ratio, 2)
        BASELINE.write_text(json.dumps(baselines, indent=2, sort_keys=True) + "\n")
    assert writing or ratio >= needed
