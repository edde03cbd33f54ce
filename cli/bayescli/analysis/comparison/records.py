"""Everything that is computed for a comparison. The outputs only format it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bayescli.analysis.loo.metrics import rows_counted
from bayescli.analysis.marginal_likelihood.records import Evidence
from bayescli.language.values import Floats, Indices, Value
from bayescli.model.fitted import Problem
from bayescli.model.model import Model
from bayescli.spec.records import Spec

LEAST_DIFFERENCE, LEAST_ERRORS = 4, 2


@dataclass(frozen=True)
class Method:
    """How rows are held out. `column` names the groups that are held out whole."""

    kind: Literal["loo", "kfold", "group"]
    column: str = ""
    folds: int = 0

    def __str__(self) -> str:
        return f"group:{self.column}" if self.column else self.kind


@dataclass(frozen=True, eq=False)
class Candidate:
    """One model's scores, each with an entry for every scored row: that of one of the rows it counts as.

    `within` is the log density of the row under the fit that saw it. `rmse` is of the held-out means.
    `pareto_k` is NaN for a row that was really held out: in a fold, or in one of the `refits`.
    """

    spec: Spec
    model: Model
    elpd: Floats
    within: Floats
    rmse: float | None
    pareto_k: Floats
    k_limit: float
    refits: int
    problems: tuple[Problem, ...]

    @property
    def highest_k(self) -> float:
        return float(np.fmax.reduce(self.pareto_k))


@dataclass(frozen=True)
class DecisiveRow:
    """A row with an outsized say. Without its score a model would be `elpd_diff` from the best."""

    row: int
    elpd_diff: float
    se_diff: float


@dataclass(frozen=True, eq=False)
class Standing:
    """A model's place. `elpd_diff` is from the best model, and `weight` is for stacking."""

    candidate: Candidate
    elpd: float
    se: float
    elpd_diff: float
    se_diff: float
    p_loo: float
    weight: float
    verdict: Literal["best", "no clear difference", "worse"]
    decisive: DecisiveRow | None

    @property
    def name(self) -> str:
        return self.candidate.spec.name


@dataclass(frozen=True, eq=False)
class Comparison:
    """The best model comes first. `rows` are the scored rows' numbers in the file, with their `outcomes`.

    Each counts as `weights` rows.
    """

    method: Method
    standings: tuple[Standing, ...]
    rows: Indices
    weights: Floats
    outcomes: Mapping[str, Value]
    notes: tuple[str, ...]
    evidence: tuple[Evidence, ...] = ()  # if Bayes factors were asked for

    @property
    def row_count(self) -> int:
        return rows_counted(self.weights, self.weights > 0)


def is_clear(difference: float, se: float) -> bool:
    return abs(difference) >= max(LEAST_DIFFERENCE, LEAST_ERRORS * se)
