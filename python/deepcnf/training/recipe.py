"""Recipes: everything that decides a trained model, as dataclasses that TOML files fill in."""

from __future__ import annotations

import math
import os
import tomllib
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from deepcnf.errors import InputError
from deepcnf.io.table import NOT_TRACKS
from deepcnf.model.file import BUNDLED, bundled_names


def _check(settings: object, names: str, least: float, below: float = math.inf) -> None:
    for name in names.split():
        if (value := getattr(settings, name)) is not None and not least <= value < below:
            bound = "" if below == math.inf else f" and below {below}"
            raise InputError(f"{name} must be at least {least}{bound}, not {value!r}")


@dataclass(frozen=True)
class Table:
    """A labelled table, each family of which is drawn `weight` times an epoch.

    `families` keeps one chain from each of the first so many families that no earlier table of
    the stage has. Without `validate`, its held-out families are left out but not scored.
    `teacher` is a model whose probabilities for its proteins the taught heads learn.
    """

    path: str
    weight: float = 1.0
    families: int | None = None
    validate: bool = True
    teacher: str | None = None

    def __post_init__(self) -> None:
        _check(self, "weight", 1e-6, 1000)
        _check(self, "families", 1)


@dataclass(frozen=True)
class Head:
    """How a track is trained. An `auxiliary` one is left out of the finished model.

    Its labels come from `column`, by default the one with its name. Without `crf`, its
    transitions stay at zero, which makes it a softmax at each residue. A `taught` head learns a
    teacher's probabilities where a table has one, and its labels elsewhere, if it has `labels`.
    """

    states: str | None = None
    column: str | None = None
    crf: bool = True
    taught: bool = False
    labels: bool = True
    weight: float = 1.0
    auxiliary: bool = False
    class_weights: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check(self, "weight", 0)
        if not (self.labels or self.taught):
            raise InputError("labels = false leaves nothing to learn from, unless taught = true")
        if not all(0 < weight < math.inf for weight in self.class_weights.values()):
            raise InputError("class_weights must be above 0")


@dataclass(frozen=True)
class Shape:
    """The arguments of `Architecture.stack`."""

    layers: int = 4
    width: int | list[int] = 64
    window: int | list[int] = 7
    dilations: int | list[int] = 1
    activation: str = "relu"
    residual: bool = True


@dataclass(frozen=True)
class Stage:
    """One run of one optimiser. The settings from `residues` on are AdamW's alone."""

    tables: list[Table] = field(default_factory=list)
    optimizer: Literal["adamw", "lbfgs"] = "adamw"
    max_iter: int | None = None
    l2: float | None = None
    pretrain: int = 0
    validate_every: int | None = None
    patience: int | None = None
    residues: int | None = None
    batch: int | None = None
    rate: float = 0.003
    warmup: float = 0.03
    final_rate: float = 0.0
    weight_decay: float = 0.1
    clip: float = 1.0
    average: float = 0.0
    dropout: float = 0.2
    input_dropout: float = 0.0

    def __post_init__(self) -> None:
        _check(self, "max_iter l2 pretrain rate final_rate weight_decay clip", 0)
        _check(self, "validate_every patience residues batch", 1)
        _check(self, "warmup average dropout input_dropout", 0, 1)
        if self.optimizer not in ("adamw", "lbfgs"):
            raise InputError(f"optimizer must be adamw or lbfgs, not {self.optimizer!r}")
        if self.residues and (self.max_iter is not None or self.optimizer == "lbfgs"):
            raise InputError("residues is AdamW's alternative to max_iter; give one of them")

    @property
    def iterations(self) -> int:
        """L-BFGS iterations or AdamW epochs."""
        default = 300 if self.optimizer == "lbfgs" else 20
        return default if self.max_iter is None else self.max_iter


@dataclass(frozen=True)
class CrossValidation:
    """The values of λ to choose from."""

    l2: list[float]
    folds: int = 5

    def __post_init__(self) -> None:
        _check(self, "folds", 2)
        if not self.l2 or not all(0 <= value < math.inf for value in self.l2):
            raise InputError("l2 must list one or more values, each at least 0")


@dataclass(frozen=True)
class Recipe:
    """What to train. Features, network and tracks left unset follow `init` and the tables."""

    name: str | None = None
    features: list[str] | None = None
    network: Shape | None = None
    tracks: dict[str, Head] = field(default_factory=dict)
    init: str | None = None
    stages: list[Stage] = field(default_factory=lambda: [Stage()])
    validation: list[str] = field(default_factory=list)
    holdout: float = 0.0
    hide_profile: float = 0.0
    mutate: float = 0.0
    calibrate: bool = False
    cross_validation: CrossValidation | None = None
    save_as: Literal["float16", "float32", "float64"] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        _check(self, "holdout hide_profile mutate", 0, 1)
        _check(self, "seed", 0)
        for name in self.tracks:
            if name != name.lower() or name in NOT_TRACKS:
                raise InputError(
                    f"a track cannot be called {name}: names are lower-case, "
                    "and not those of a table's other columns"
                )
        if not self.stages:
            raise InputError("stages is empty")
        if self.init and any(stage.pretrain for stage in self.stages):
            raise InputError("pretrain builds a network from nothing, so it cannot follow init")
        if any(stage.pretrain for stage in self.stages[1:]):
            raise InputError("only the first stage can pretrain")

    @classmethod
    def read(cls, recipe: str | os.PathLike[str], *, own_data: bool = False) -> Recipe:
        """Read a TOML file, or the recipe of a bundled model by its name.

        For a caller's `own_data`, a bundled recipe gives its features, network and optimiser, and
        leaves out what is made for its own tables.
        """
        names = sorted(path.stem for path in BUNDLED.glob("*.toml"))
        path = BUNDLED / f"{recipe}.toml" if recipe in names else Path(recipe)
        if not path.exists():
            raise InputError(f"{recipe}: neither a file nor a bundled recipe ({', '.join(names)})")
        try:
            text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
            read = cls.from_dict(tomllib.loads(text))
            return (read._method() if own_data and recipe in names else read)._with_paths(
                lambda name: str(path.parent / Path(os.path.expandvars(name)).expanduser())
            )
        except (InputError, tomllib.TOMLDecodeError) as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def from_dict(cls, keys: dict[str, Any]) -> Recipe:
        """Check and convert parsed TOML. Each of `stages` adds to the settings in `training`."""
        keys = dict(keys)
        shared = keys.pop("training", {})
        _convert(shared, Stage, "training")
        own = _convert(keys.get("stages", [{}]), list[dict[str, Any]], "stages")
        recipe: Recipe = _convert(keys | {"stages": [shared | stage for stage in own]}, cls, "")
        return recipe

    def _method(self) -> Recipe:
        stage = self.stages[0]
        l2 = None if stage.optimizer == "lbfgs" else stage.l2
        # A teacher's probabilities need no dropout, but labels do.
        dropout = Stage.dropout if self.teachers and not stage.dropout else stage.dropout
        stages = [replace(stage, tables=[], l2=l2, residues=None, batch=None, dropout=dropout)]
        init = self.init if self.init in bundled_names() else None
        method = replace(self, name=None, tracks={}, init=init, stages=stages)
        return replace(method, validation=[], holdout=0.0, calibrate=False)

    def override(self, tables: list[str], validation: list[str], max_iter: int | None) -> Recipe:
        """The recipe with those of a caller's choices that were made."""
        changes: dict[str, Any] = {"tables": [Table(path) for path in tables]} if tables else {}
        if max_iter is not None:
            changes |= {"max_iter": max_iter, "residues": None}
        stages = [replace(stage, **changes) for stage in self.stages]
        return replace(self, stages=stages, validation=validation or self.validation)

    @property
    def paths(self) -> list[str]:
        """Every table that is read, once each."""
        training = [table.path for stage in self.stages for table in stage.tables]
        return list(dict.fromkeys(training + self.validation))

    @property
    def teachers(self) -> list[str]:
        named = (table.teacher for stage in self.stages for table in stage.tables)
        return list(dict.fromkeys(filter(None, named)))

    @property
    def inputs(self) -> list[str]:
        """Every table and model that is read."""
        return [*self.paths, *self.teachers, *filter(None, [self.init])]

    def describe(self) -> dict[str, Any]:
        """The recipe as JSON, with files under their names alone.

        Defaults are left out, so that a key added by a later release spoils no checkpoint.
        """
        return dict(_choices(self._with_paths(lambda path: Path(path).name)))

    def _with_paths(self, change: Any) -> Recipe:
        def model(name: str | None) -> Any:
            return name if name in (None, *bundled_names()) else change(name)

        def table(old: Table) -> Table:
            return replace(old, path=change(old.path), teacher=model(old.teacher))

        stages = [replace(stage, tables=list(map(table, stage.tables))) for stage in self.stages]
        validation = [change(path) for path in self.validation]
        return replace(self, stages=stages, init=model(self.init), validation=validation)


def _choices(value: Any) -> Any:
    if is_dataclass(value):
        pairs = ((key, getattr(value, key.name)) for key in fields(value))
        return {key.name: _choices(item) for key, item in pairs if item != _default(key)}
    if isinstance(value, dict):
        return {name: _choices(item) for name, item in value.items()}
    return list(map(_choices, value)) if isinstance(value, list) else value


def _default(key: Any) -> Any:
    return key.default if key.default_factory is MISSING else key.default_factory()


_WORDS = {
    int: "a whole number",
    float: "a number",
    str: "a string",
    bool: "true or false",
    list: "a list",
}


def _convert(value: Any, kind: Any, key: str) -> Any:
    """A TOML value as the annotation `kind`. A string stands for a `Table` with that path."""
    origin, arguments = get_origin(kind), get_args(kind)
    if get_origin(kind) is UnionType or type(None) in arguments:
        *others, last = (option for option in arguments if option is not type(None))
        for option in others:
            with suppress(InputError):
                return _convert(value, option, key)
        return _convert(value, last, key)
    if origin is Literal:
        if value not in arguments:
            raise InputError(f"{key} must be one of {', '.join(arguments)}, not {value!r}")
        return value
    if kind is Table and isinstance(value, str):
        return Table(value)
    if is_dataclass(kind) and isinstance(value, dict):
        return _build(value, kind, key)
    if origin is dict and isinstance(value, dict):
        return {name: _convert(item, arguments[1], f"{key}.{name}") for name, item in value.items()}
    if origin is list and isinstance(value, list):
        return [_convert(item, arguments[0], f"{key}[{k}]") for k, item in enumerate(value, 1)]
    if kind is Any or type(value) is kind:
        return value
    if (kind, type(value)) == (float, int) or (
        (kind, type(value)) == (int, float) and value.is_integer()
    ):
        return kind(value)
    raise InputError(f"{key} must be {_WORDS.get(origin or kind, 'a table')}, not {value!r}")


def _build(values: dict[str, Any], kind: Any, key: str) -> Any:
    hints, prefix = get_type_hints(kind), f"{key}." if key else ""
    for name in values:
        if name not in hints:
            known = [*hints, "training"] if kind is Recipe else hints
            raise InputError(f"unknown key {prefix}{name}; the keys are {', '.join(known)}")
    given = {name: _convert(value, hints[name], prefix + name) for name, value in values.items()}
    try:
        return kind(**given)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
    except TypeError:
        raise InputError(f"{prefix}{next(iter(hints))} is missing") from None
