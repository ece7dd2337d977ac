"""The per-residue measures against scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as oracle
from sklearn.calibration import calibration_curve

from deepcnf.errors import InputError
from deepcnf.evaluation import TrackScores, bootstrap_interval


def noisy_track(states, seed):
    """Ragged chains with holes, and probabilities rounded so that they tie and sit on bin edges."""
    rng = np.random.default_rng(seed)
    letters = np.array(list(states))
    probabilities = rng.dirichlet(np.ones(len(states)) / 2, 2000).round(2)
    true = letters[(probabilities + rng.random(probabilities.shape)).argmax(axis=1)]
    true[rng.random(2000) < 0.1] = "?"
    predicted = letters[probabilities.argmax(axis=1)]
    chains = [["".join(part) for part in np.split(x, [1, 300, 1100])] for x in (true, predicted)]
    known = true != "?"
    scores = TrackScores(*chains, states, probabilities)
    return scores, true[known], predicted[known], probabilities[known]


@pytest.mark.parametrize("states", ["DO", "HEC", "HGIEBTSL", "αβ✓x"])
def test_measures_match_scikit_learn(states):
    scores, true, predicted, probabilities = noisy_track(states, len(states))
    summary, labels = scores.summary(), list(states)
    precision, recall, *_ = oracle.precision_recall_fscore_support(true, predicted, labels=labels)
    assert summary["accuracy"] == pytest.approx(100 * oracle.accuracy_score(true, predicted))
    assert summary["confusion"] == oracle.confusion_matrix(true, predicted, labels=labels).tolist()
    assert list(summary["precision"].values()) == pytest.approx(100 * precision)
    assert list(summary["recall"].values()) == pytest.approx(100 * recall)
    assert summary["mcc"] == pytest.approx(oracle.matthews_corrcoef(true, predicted))

    confidence = probabilities.max(axis=1)
    observed, stated = calibration_curve(true == predicted, confidence, n_bins=10)
    assert scores.calibration.accuracy == pytest.approx(observed)
    assert scores.calibration.confidence == pytest.approx(stated)


def test_calibration_error_by_hand():
    probabilities = np.array([[0.95, 0.05]] * 3 + [[0.45, 0.55]])
    scores = TrackScores("DDOO", "DDDO", "DO", probabilities)
    assert scores.calibration.error == pytest.approx(0.75 * (0.95 - 2 / 3) + 0.25 * 0.45)


def test_auc_matches_scikit_learn_with_ties():
    scores, true, _, probabilities = noisy_track("DO", 0)
    assert scores.auc == pytest.approx(oracle.roc_auc_score(true == "D", probabilities[:, 0]))


def test_undefined_measures_are_not_made_up():
    scores = TrackScores("OOO", "OOO", "DO", np.full((3, 2), 0.5))
    assert np.isnan(scores.auc)
    assert np.isnan(scores.summary()["recall"]["D"])
    assert scores.mcc == 0
    assert TrackScores("DO", "DO").auc is None


def test_bootstrap_matches_scipy_and_repeats():
    rng = np.random.default_rng(0)
    wholes = rng.integers(20, 500, 200)
    parts = rng.binomial(wholes, rng.beta(8, 3, 200))
    expected = stats.bootstrap(
        (parts, wholes),
        lambda a, b, axis: 100 * a.sum(axis) / b.sum(axis),
        paired=True,
        method="percentile",
        random_state=0,
    ).confidence_interval
    assert bootstrap_interval(parts, wholes) == pytest.approx(tuple(expected), abs=0.25)
    assert bootstrap_interval(parts, wholes, 1) == bootstrap_interval(parts, wholes, 1)
    assert bootstrap_interval(parts, wholes, 1) != bootstrap_interval(parts, wholes, 2)


def test_labels_and_probabilities_must_line_up():
    with pytest.raises(InputError, match="same lengths"):
        TrackScores(["HH", "H"], ["H", "HH"])
    with pytest.raises(InputError, match="a row for each label"):
        TrackScores("HH", "HH", "HEC", np.ones((2, 2)))
