"""What a network sees of a protein: encodings, profiles and embeddings."""

from deepcnf.features.profiles import neff
from deepcnf.features.recipe import ENCODINGS, Features

__all__ = ["ENCODINGS", "Features", "neff"]
