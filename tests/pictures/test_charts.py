from deepcnf.evaluation import evaluate
from deepcnf.pictures import draw_learning_curves, draw_scores
from deepcnf.records import Prediction, Protein


def test_confusion_rows_are_true_states_in_percent(predict):
    called = predict(length=10)
    truth = Protein("protein", called.sequence, {"ss3": "HHHHHHHHCC"})
    confusion, calibration = draw_scores([evaluate([truth], [called]).summary()]).axes
    assert confusion.get_title("left") == "ss3 (standard): 70.0%"
    assert confusion.images[0].get_array().tolist() == [[62.5, 37.5, 0], [0, 0, 0], [0, 0, 100]]
    assert calibration.lines[1].get_xydata().tolist() == [[0.85, 0.7]]


def test_a_users_track_without_probabilities_has_no_calibration():
    labels = {"$\\bad$": "$^"}
    scores = evaluate([Protein("p", "AA", labels)], [Prediction("p", "AA", labels)])
    figure = draw_scores([scores.summary()])
    assert len(figure.axes) == 1
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_curve_takes_the_rows_that_have_its_column():
    log = [{"step": 1, "loss": 2.0}, {"step": 2, "loss": 1.0, "q8": 50.0, "q3": None}]
    loss, q8 = draw_learning_curves(log, "step", ["loss", "q8", "q3"]).axes
    assert loss.lines[0].get_xydata().tolist() == [[1, 2], [2, 1]]
    assert q8.lines[0].get_xydata().tolist() == [[2, 50]]
