"""Everything that is computed for a comparison. The outputs only format it."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from bayescli.analysis.loo.metrics import rows_counted
from bayescli.analysis.marginal_likelihood.records import Evidence
from bayescli.analysis.scoring.records import Measures, RowScores
from bayescli.dataset.table import names_in_file
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Mask, Value
from bayescli.model.fitted import Problem
from bayescli.model.model import Model
from bayescli.spec.records import Spec

LEAST_DIFFERENCE, LEAST_ERRORS = 4, 2
Reason = Literal["lead", "p_loo", "parameters", "elpd"]


@immutable
class Method:
    """How rows are held out. `column` names the groups that are held out whole, the time, or the test file.

    In time, the `folds` are the origins. `options` are any others that the command needs to do it again.
    """

    kind: Literal["loo", "kfold", "group", "time", "test"]
    column: str = ""
    folds: int = 0
    horizon: int = 0
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.kind}:{self.column}" if self.column else self.kind

    @property
    def arguments(self) -> list[str]:
        if self.kind == "test":
            return ["--test", self.column, *self.options]
        in_time = ["--horizon", str(self.horizon), "--origins", str(self.folds)]
        return ["--cv", str(self), *in_time * (self.kind == "time")]


@immutable(eq=False)
class Candidate:
    """One model's scores, each with an entry for every scored row: that of one of the rows it counts as.

    `rmse` is of the held-out means. `pareto_k` is NaN for a row that was really held out: in a fold, or in
    one of the `refits`. Forecasts and the rows of a test file also have `scores`, and their `measures`.
    """

    spec: Spec
    model: Model
    elpd: Floats
    p_loo: float
    rmse: float | None
    pareto_k: Floats
    k_limit: float
    refits: int
    problems: tuple[Problem, ...]
    measures: tuple[Measures, ...] = ()
    scores: RowScores | None = None

    @property
    def parameters(self) -> int:
        return len(self.model.names)

    @property
    def highest_k(self) -> float:
        return float(np.fmax.reduce(self.pareto_k))


@immutable
class DecisiveRow:
    """A row with an outsized say. Without its score a model would be `elpd_diff` from the best."""

    row: int
    elpd_diff: float
    se_diff: float


@immutable(eq=False)
class Standing:
    """A model's place. `elpd_diff` is from the best model, and `weight` is for stacking.

    A difference is clear from so many standard `errors`. If any sampling failed, all are "unreliable".
    Of models that tie with the best, one is `preferred_for` something.
    """

    candidate: Candidate
    elpd: float
    se: float
    elpd_diff: float
    se_diff: float
    p_loo: float
    weight: float
    verdict: Literal["best", "no clear difference", "worse", "unreliable"]
    decisive: DecisiveRow | None
    errors: float = LEAST_ERRORS
    preferred_for: Reason | None = None

    @property
    def name(self) -> str:
        return self.candidate.spec.name


@immutable(eq=False)
class Forecasts:
    """Each scored row's `origin`, as a place among `origins`, and how many steps `ahead` of that it lies.

    `step` is empty if each distinct time is one. The last four have an entry for every row that the models
    share: whether it was `scored`, its time, its first outcome and its weight.
    """

    step: str
    origins: tuple[str, ...]
    origin: Indices
    ahead: Indices
    scored: Mask
    times: Value
    history: Floats
    weights: Floats


@immutable(eq=False)
class Comparison:
    """The best model comes first. `rows` are the scored rows' numbers in the file, with their `outcomes`.

    Each counts as `weights` rows. `time_column` is one that the models read, if the method ignores its order.
    """

    method: Method
    standings: tuple[Standing, ...]
    rows: Indices
    weights: Floats
    outcomes: Mapping[str, Value]
    notes: tuple[str, ...]
    evidence: tuple[Evidence, ...] = ()  # if Bayes factors were asked for
    time_column: str = ""
    forecasts: Forecasts | None = None
    interval: float = 0.95  # of the measures' coverage
    dates: Value | None = None  # of the scored rows, if the models read one
    stacked: tuple[str, ...] = ()  # the file's columns that `longer` made rows of

    def place_of(self, row: int) -> str:
        return str(names_in_file(np.array([row]), self.stacked)[0])

    def row_name(self, row: int) -> str:
        """Its number in the file, and any date."""
        date = self.dates and self.dates.take(np.flatnonzero(self.rows == row)[:1]).texts()[0]
        return self.place_of(row) + f" ({date})" * bool(date)

    @property
    def row_count(self) -> int:
        return rows_counted(self.weights, self.weights > 0)

    def measures_of(self, standing: Standing) -> list[Measures]:
        """In the order of `outcomes`, in which the specs need not agree."""
        order = {name: number for number, name in enumerate(self.outcomes)}
        return sorted(standing.candidate.measures, key=lambda each: order.get(each.outcome, 0))

    @property
    def failed(self) -> list[str]:
        """The models whose sampling failed its checks, in any fit or refit."""
        return [each.name for each in self.standings if each.candidate.problems]


def is_clear(difference: float, se: float, errors: float = LEAST_ERRORS) -> bool:
    return abs(difference) >= max(LEAST_DIFFERENCE, errors * se)
