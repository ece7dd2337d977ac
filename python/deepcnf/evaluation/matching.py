"""Pairing of predictions with the proteins they claim to describe."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from deepcnf.errors import InputError
from deepcnf.records import AMINO_ACIDS, Prediction, Protein


def check_pair(protein: Protein, prediction: Prediction, called: str = "its prediction") -> None:
    """Refuse a prediction of another sequence. Tools may respell unusual residues (U, B, X)."""
    name = f"{protein.origin}: {protein.id}" if protein.origin else protein.id
    for length in (len(prediction), *map(len, prediction.labels.values())):
        if length != len(protein):
            raise InputError(f"{name} has {len(protein)} residues, but {called} has {length}")
    if protein.sequence != prediction.sequence:
        for k, (own, other) in enumerate(zip(protein.sequence, prediction.sequence, strict=True)):
            if own != other and own in AMINO_ACIDS and other in AMINO_ACIDS:
                raise InputError(f"{name} has {own} at {k + 1}, but {called} has {other}")


def match_predictions(
    proteins: Sequence[Protein], predictions: Iterable[Prediction], source: str = "the predictions"
) -> list[Prediction]:
    """Find each protein's prediction by id; those of other proteins are passed over.

    A missing or ambiguous one is an error, since leaving it out or choosing would bias the score.
    Where an id repeats, the sequence decides.
    """
    wanted = {protein.id for protein in proteins}
    by_id: dict[str, dict[str, Prediction]] = defaultdict(dict)
    for prediction in predictions:
        if prediction.id in wanted:
            first = by_id[prediction.id].setdefault(prediction.sequence, prediction)
            if first.labels != prediction.labels:
                raise InputError(f"{source}: {prediction.id} has two different predictions")
    if missing := [protein.id for protein in proteins if protein.id not in by_id]:
        raise InputError(
            f"{source}: no prediction for {len(missing)} of {len(proteins)} proteins,"
            f" starting with {missing[0]}"
        )
    matched = []
    for protein in proteins:
        found = by_id[protein.id]
        if len(found) > 1 and protein.sequence not in found:
            raise InputError(f"{source}: {protein.id} has two different predictions")
        matched.append(found.get(protein.sequence, next(iter(found.values()))))
        check_pair(protein, matched[-1], f"its prediction in {source}")
    return matched
