"""Everything that is computed for held-out rows. The outputs only format it."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Value
from bayescli.model.fitted import Problem
from bayescli.spec.records import Spec


@immutable(eq=False)
class RowScores:
    """`elpd` and `weights` have an entry for each row. The others are shaped (outcomes, rows).

    They are NaN where they have no meaning. `error` is `y` less its `mean`, unless `y` is censored. `covered`
    is the row's share inside the central interval, whose ends are `lower` and `upper`. `trials` are those of
    which `y` counts the events. Of categories, `correct` says whether the likeliest one came about.
    """

    elpd: Floats
    weights: Floats
    y: Floats
    mean: Floats
    error: Floats
    covered: Floats
    lower: Floats
    upper: Floats
    trials: Floats
    brier: Floats
    correct: Floats

    @classmethod
    def joined(cls, parts: Sequence["RowScores"]) -> "RowScores":
        return cls(*(np.concatenate([getattr(own, f.name) for own in parts], axis=-1) for f in fields(cls)))

    def take(self, rows: Any) -> "RowScores":
        return RowScores(*(getattr(self, each.name)[..., rows] for each in fields(self)))


@immutable
class CalibrationBin:
    """Cases of about one `predicted` probability, and the share of events with its 95% interval."""

    cases: float
    predicted: float
    observed: float
    lower: float
    upper: float


@immutable
class Measures:
    """Of one outcome. `subject` names its event, if it has one. None has no meaning for it."""

    outcome: str
    subject: str
    rmse: float | None
    mae: float | None
    coverage: float | None
    auc: float | None
    brier: float | None
    accuracy: float | None
    calibration: tuple[CalibrationBin, ...]


@immutable(eq=False)
class Units:
    """Rows whose scores rise and fall together share a code. `noun` is what one such set is called."""

    codes: Indices
    noun: str

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1


@immutable(eq=False)
class Score:
    """A fit on a file, whose `rows` were scored. `counts` says what became of the others.

    `withheld` says why the elpd is NaN, if it is. `shortfalls` has the outcomes whose intervals cover too few
    rows, and whether that is beyond chance even for rows that miss together.
    """

    spec: Spec
    file: str
    interval: float
    rows: Indices
    outcomes: Mapping[str, Value]
    scores: RowScores
    elpd: float
    se: float
    withheld: str | None
    measures: tuple[Measures, ...]
    counts: Mapping[str, Any]
    notes: tuple[str, ...]
    problems: tuple[Problem, ...]
    shortfalls: Mapping[str, bool]
    stacked: tuple[str, ...] = ()  # the file's columns that `longer` made rows of
