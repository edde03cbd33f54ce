"""Everything that is computed from a spec's fit. The outputs only format it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bayescli.dataset.loading import Dataset
from bayescli.language.values import Floats, Mask, Value
from bayescli.model.fitted import Convergence, Fitted
from bayescli.spec.records import QuestionSpec, Spec

FIGURES = ("mean", "sd", "median", "mad_sd", "lower", "upper")


@dataclass(frozen=True, eq=False)
class Summary:
    """Each array has an entry for each quantity. `lower` and `upper` hold `interval` of the probability.

    The mean and sd are NaN where the tails are too heavy for them.
    """

    interval: float
    mean: Floats
    sd: Floats
    median: Floats
    mad_sd: Floats
    lower: Floats
    upper: Floats
    quantiles: Mapping[float, Floats]

    @property
    def heavy_tails(self) -> Mask:
        return np.isnan(self.mean)


@dataclass(frozen=True, eq=False)
class Answer:
    """A question's quantities run through its rows, and within a row through its `categories`, if any.

    `labels` are the columns that tell its rows apart, and `columns` all that its rows have. `draws` is shaped
    (quantities, draws), for pictures: evenly thinned if there are many quantities. A "category" answer is a
    simulated label: each quantity is 1 in the draws where that category came up. `on_outcome_scale` says that
    the data can be drawn on the same axis.
    """

    question: QuestionSpec
    kind: Literal["number", "count", "logical", "category"]
    rows: int
    categories: tuple[str, ...]
    labels: Mapping[str, Value]
    columns: Mapping[str, Value]
    over_grid: bool
    on_outcome_scale: bool
    summary: Summary
    draws: Floats


@dataclass(frozen=True, eq=False)
class Scores:
    """How well a model predicts rows that it has not seen, on the raw outcome's scale.

    Each array has an entry for each row used. A row counts as `weights` rows, and its figures are those of
    one of them. One whose outcome was imputed, or whose weight is 0, is not scored: it has 0, and then NaN.
    `predicted` is the held-out mean (NaN for categories), and `p_loo` the row's share of the effective number
    of parameters. A `pareto_k` above `k_limit` marks an elpd that cannot be trusted. `withheld` says why the
    scores have no meaningful total, if they have none.
    """

    weights: Floats
    elpd: Floats
    p_loo: Floats
    pareto_k: Floats
    k_limit: float
    predicted: Floats
    withheld: str | None


@dataclass(frozen=True, eq=False)
class FitMetrics:
    """The fit beside its own rows. For categories, `fitted` is the probability of the row's own category.

    `outcome` is NaN where it was imputed; `residual` is NaN there, for categories and for censored rows.
    `outcome_sd` is the RMSE of guessing the outcome's average for every row.
    `log_likelihood` is that of all the rows, shaped (imputations, draws), in every `thin`-th draw.
    """

    outcome: Value
    fitted: Floats
    residual: Floats
    rmse: float | None
    outcome_sd: float | None
    r_squared: Summary | None
    scores: Scores
    log_likelihood: Floats
    thin: int


@dataclass(frozen=True)
class Sensitivity:
    """Power-scaling sensitivity of one parameter or question: to the priors, and to the likelihood."""

    name: str
    prior: float
    likelihood: float
    verdict: Literal["", "prior and data conflict", "strong prior, weak data"]
    most_sensitive_to: str


@dataclass(frozen=True, eq=False)
class Results:
    """`fits` has one entry for each imputation. `dropped` counts the rows lost to each column's gaps, and
    `imputed` the cells filled. `convergence` has the worst R-hat of any imputation, and the ESS of them all.
    `metrics` is None for a fit to the priors alone.
    """

    spec: Spec
    dataset: Dataset
    dropped: Mapping[str, int]
    imputed: Mapping[str, int]
    notes: tuple[str, ...]
    fits: tuple[Fitted, ...]
    names: tuple[str, ...]
    parameters: Summary
    convergence: Convergence
    answers: tuple[Answer, ...]
    metrics: FitMetrics | None
    sensitivity: tuple[Sensitivity, ...]
