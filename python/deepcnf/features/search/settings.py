"""How to search for homologues."""

import math
from dataclasses import dataclass

from deepcnf.errors import InputError

PROGRAMS = ("psiblast", "mmseqs")


@dataclass(frozen=True)
class SearchSettings:
    """The defaults are the paper's. Hits up to `evalue` go into the profile.

    With `second_iterations`, a second search of that many rounds gives `arrays["pssm2"]`.
    """

    program: str = "psiblast"
    evalue: float = 0.001
    iterations: int = 3
    second_iterations: int | None = None

    def __post_init__(self) -> None:
        if self.program not in PROGRAMS:
            raise InputError(f"the search program is psiblast or mmseqs, not {self.program!r}")
        if not 0 < self.evalue < math.inf:
            raise InputError(f"the E-value must be above 0, not {self.evalue}")
        if self.second_iterations is not None and self.program != "psiblast":
            raise InputError("a second PSSM needs psiblast: mmseqs gives an alignment")
        for rounds in self.rounds:
            if not isinstance(rounds, int) or rounds < 1:
                raise InputError(f"a search takes 1 iteration or more, not {rounds!r}")

    @property
    def rounds(self) -> list[int]:
        """The iterations of each search that a protein needs."""
        if self.second_iterations is None:
            return [self.iterations]
        return [self.iterations, self.second_iterations]
