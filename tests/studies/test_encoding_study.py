import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepcnf.cli import main
from deepcnf.features import ENCODINGS
from deepcnf.records import AMINO_ACIDS, Protein
from deepcnf.studies import Comparison, Result, draw_results, hold_out, results_table
from deepcnf.studies.encodings import windows

pytest.importorskip("sklearn")

# The next residue decides a label. K and R share a 6-bit group, so that code cannot tell all.
RULE = str.maketrans("KRDA", "GBTH")


def proteins(count, seed):
    rng = np.random.default_rng(seed)
    sequences = ["".join(rng.choice(list("KRDA"), 30)) for _ in range(count)]
    return [
        Protein(f"p{k}", s, {"ss8": s[1:].translate(RULE) + "?"}) for k, s in enumerate(sequences)
    ]


def write_table(path, records, *kinds):
    lines = "".join(f"{p.id}\t{p.sequence}\t{p.labels['ss8']}\n" for p in records)
    path.write_text("id\tsequence\tss8\n" + lines)
    for kind in kinds:
        arrays = {
            p.id: np.ones((len(p), 20), np.int16) * (1 if kind == "pssm" else 4322) for p in records
        }
        np.savez(path.with_suffix(f".{kind}.npz"), **arrays)
    return str(path)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text), delimiter="\t"))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.sampled_from([1, 3, 13]))
def test_windows_stop_at_the_ends_of_chains(lengths, window):
    chains = [np.random.default_rng(n).random((n, 2), np.float32) for n in lengths]
    padded = [np.pad(chain, [(window // 2,) * 2, (0, 0)]) for chain in chains]
    expected = [p[i : i + window].ravel() for p in padded for i in range(len(p) - window + 1)]
    np.testing.assert_array_equal(windows(chains, window), expected)
    chosen = np.arange(sum(lengths)) % 2 == 0
    np.testing.assert_array_equal(windows(chains, window, chosen), expected[::2])


def test_both_methods_find_which_encoding_loses_information():
    comparison = Comparison(["one-hot", "6-bit"], trees=20, window=3)
    results = list(comparison.run(proteins(150, 0), {"test": proteins(30, 1)}))
    assert [result[:5] for result in results] == [
        (encoding, columns, method, "test", 30 * 29)
        for encoding, columns in [("one-hot", 21), ("6-bit", 6)]
        for method in ["forest", "deepcnf"]
    ]
    assert min(result.q3 for result in results[:2]) > 99
    for result in results[2:]:
        assert 68 < result.low < result.q3 < result.high < 82


def test_a_subsample_repeats_under_its_seed():
    def run(**settings):
        comparison = Comparison(["one-hot"], ["forest"], trees=5, **settings)
        return next(comparison.run(proteins(40, 0), {"test": proteins(10, 1)}))

    assert run(chains=2) == run(chains=2) != run(chains=2, seed=1)
    assert run(chains=2).q3 < run().q3


def test_hold_out_keeps_families_whole():
    records = [Protein(str(k), "A", cluster=str(k % 10)) for k in range(50)]
    training, test = hold_out(records)
    assert (len(training), len(test)) == (40, 10)
    assert not {p.cluster for p in training} & {p.cluster for p in test}


def test_the_command_compares_all_sixteen_where_profiles_allow(tmp_path, capsys, caplog):
    pytest.importorskip("gensim")
    pytest.importorskip("matplotlib")
    training = write_table(tmp_path / "train.tsv", proteins(8, 0), "pssm", "hhm")
    full = write_table(tmp_path / "full.tsv", proteins(3, 1), "pssm", "hhm")
    bare = write_table(tmp_path / "bare.tsv", proteins(3, 2))
    table, chart = tmp_path / "out.tsv", tmp_path / "out.svg"
    options = ["--trees", "2", "--epochs", "1", "-o", str(table), "--plot", str(chart)]
    assert main(["compare-encodings", training, "--test", full, "--test", bare, *options]) == 0
    assert capsys.readouterr().out == table.read_text()
    rows = rows_of(table.read_text())
    for test, missing in [(full, []), (bare, ["pssm", "hmm"])]:
        for method in ("forest", "deepcnf"):
            found = [r["encoding"] for r in rows if (r["table"], r["method"]) == (test, method)]
            assert found == [name for name in ENCODINGS if name not in missing]
    assert f"left out hmm on {bare}" in caplog.text
    assert "protvec-3mer" in chart.read_text()


def test_the_command_on_one_table_with_alignments_and_a_users_encoding(tmp_path, capsys):
    records = proteins(10, 0)
    (tmp_path / "a3m").mkdir()
    for p in records:
        (tmp_path / "a3m" / f"{p.id}.a3m").write_text(f">q\n{p.sequence}\n>h\n{'L' * len(p)}\n")
    (tmp_path / "own").write_text("".join(f"{a} {k}\n" for k, a in enumerate(AMINO_ACIDS)))
    command = ["compare-encodings", write_table(tmp_path / "t.tsv", records), "--method", "forest"]
    command += ["--profiles", f"{tmp_path}/a3m", "--encodings", f"pssm+table:{tmp_path}/own"]
    assert main([*command, "--trees", "2"]) == 0
    (row,) = rows_of(capsys.readouterr().out)
    assert (row["columns"], row["table"], row["residues"]) == ("21", "held out", "58")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--encodings one-hot,nonsense", "no features are called 'nonsense'"),
        ("--encodings pssm", "none of the encodings"),
        ("--window 4", "window must be odd"),
        ("--seed -1", "seed must be"),
        ("--plot chart.txt", "a picture's name"),
        ("-o no/out.tsv", "no such folder"),
        ("-o t.tsv", "overwrite"),
    ],
)
def test_bad_options_are_refused_before_any_result(options, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = write_table(tmp_path / "t.tsv", proteins(5, 0))
    assert main(["compare-encodings", table, *options.split()]) == 1
    out, err = capsys.readouterr()
    assert not out
    assert message in err


def test_the_table_is_compressed_by_its_extension(tmp_path, capsys):
    command = ["compare-encodings", write_table(tmp_path / "t.tsv", proteins(10, 0))]
    command += ["--method", "forest", "--trees", "2", "--encodings", "one-hot"]
    assert main([*command, "-o", f"{tmp_path}/out.tsv.gz"]) == 0
    output = (tmp_path / "out.tsv.gz").read_bytes()
    assert gzip.decompress(output).decode() == capsys.readouterr().out


def test_the_table_and_the_chart_show_each_result():
    pytest.importorskip("matplotlib")
    results = [
        Result("one-hot", 21, "forest", "=$x$", 9, 61.234, 60.0, 62.5, 50.0),
        Result("one-hot", 21, "deepcnf", "=$x$", 9, 70.0, 69.0, 71.0, 65.0),
    ]
    line = results_table(results).splitlines()[1]
    assert line == "one-hot\t21\tforest\t'=$x$\t9\t61.23\t60.00\t62.50\t50.00"
    (axes,) = draw_results(results).axes
    assert [bar.get_width() for bar in axes.patches] == [61.234, 70]
    assert [c.get_segments()[0][:, 0].tolist() for c in axes.collections] == [[60, 62.5], [69, 71]]
