"""Everything that is computed from a spec's fit. The outputs only format it."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal

import numpy as np

from bayescli.analysis.checks.records import Check, QuantileResiduals
from bayescli.analysis.precision import rounded
from bayescli.dataset.loading import Dataset
from bayescli.errors import counted, listing
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Mask, Value
from bayescli.model.fitted import Convergence, Fitted
from bayescli.parameters.namespace import Namespace
from bayescli.spec.records import QuestionSpec, Spec

if TYPE_CHECKING:
    from bayescli.analysis.estimates.records import DataSupport, ResultsTable
    from bayescli.analysis.plot_records import PlotData

AnswerKind = Literal["number", "count", "logical", "category", "bayes_factor"]
Estimate = Literal["mean", "median", "value"]
FIGURES = ("mean", "sd", "median", "mad_sd", "lower", "upper")
PART = "part"  # the column that names the parts of c()


@immutable(eq=False)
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

    @property
    def all_quantiles(self) -> Floats:
        return np.array([self.median, self.lower, self.upper, *self.quantiles.values()])

    def take(self, chosen: Mask) -> "Summary":
        figures = {name: getattr(self, name)[chosen] for name in FIGURES}
        return Summary(self.interval, quantiles={p: x[chosen] for p, x in self.quantiles.items()}, **figures)


@immutable(eq=False)
class Errors:
    """The Monte Carlo errors of a summary. `quantiles` has the least that its `all_quantiles` can have."""

    mean: Floats
    sd: Floats
    quantiles: Floats

    def round(self, figures: Floats, is_mean: bool) -> Floats:
        """Rows of means or medians, of lower ends and of upper ends, as results.json has them."""
        return rounded(figures, np.array([self.mean if is_mean else self.quantiles[0], *self.quantiles[1:3]]))


@immutable
class BayesFactor:
    """For an effect, against none. With a `bound` the draws show only that it is above `value`."""

    value: float
    mcse: float
    bound: Literal["at least"] | None = None


@immutable(eq=False)
class Answer:
    """A question's quantities run through its rows, and within a row through its `categories`, if any.

    `labels` are the columns that tell its rows apart, and `columns` all that its rows have. `draws` is shaped
    (quantities, draws), for pictures: evenly thinned if there are many quantities. A "category" answer is a
    simulated label: each quantity is 1 in the draws where that category came up. `on_outcome_scale` says that
    the data can be drawn on the same axis. One that is only for a picture has no `errors`. `outcome` is the
    name of the one that it asks about, if any. `estimate` names the figure that stands for each quantity, and
    `null` is the value that means no difference, if it is a contrast.

    A "bayes_factor" answer is no distribution, and has no picture: each quantity is one of `bayes_factors`.
    In results.json its cells have `value`, `mcse` and `bound`, and no other figure.
    It has no draws, and of its summary only the mean and median, which are both that value.
    """

    question: QuestionSpec
    kind: AnswerKind
    rows: int
    categories: tuple[str, ...]
    labels: Mapping[str, Value]
    columns: Mapping[str, Value]
    over_grid: bool
    on_outcome_scale: bool
    summary: Summary
    draws: Floats
    errors: Errors | None = None
    outcome: str = ""
    estimate: Estimate = "median"
    null: float | None = None
    bayes_factors: tuple[BayesFactor, ...] = ()


@immutable(eq=False)
class Predictions:
    """`expected` runs through the rows, and within a row through the probabilities of any `categories`.

    It is None if the outcome has no mean. `predicted` summarises a simulated outcome for each row, so its
    interval is the prediction interval; it is None for categories. `label` names one of several outcomes.
    `forecast` is laid out as `expected`. It is the mean of the simulated outcome, where that rests on other
    outcomes: the fitted ones, and the table's own that are named in `given`.
    """

    categories: tuple[str, ...]
    expected: Summary | None
    predicted: Summary | None
    label: str = ""
    forecast: Summary | None = None
    given: tuple[str, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        named, notes = Namespace(self.label).qualified, []
        if self.given:
            where = "in the same row" if self.label and self.label not in self.given else "in its series"
            subject = self.label or self.given[0]
            notes.append(f"An empty {subject} is predicted given the file's {listing(self.given)} {where}.")
        if self.forecast:
            ours = (
                ("predicted_probability", "probability")
                if self.categories
                else ("predicted_mean", "expected")
            )
            notes.append(
                f"{named(ours[0])} is the forecast, which uses the outcomes that are known. "
                f"{named(ours[1])} is from the regression alone, and ignores them."
            )
        for name, own, instead in [
            ("predicted_mean", self.forecast, "predicted_median"),
            ("expected", self.expected, "expected_median"),
        ]:
            if own and (heavy := int(own.heavy_tails.sum())):
                where = f"{named(name)} is empty in {counted(heavy, 'row')}"
                notes.append(
                    f"The column {where}, as the tails are too heavy for a mean. Use {named(instead)}."
                )
        return tuple(notes)


@immutable(eq=False)
class Checksums:
    """Weighted sums of the effects of one thing that varies, such as `x|school`. `draws` is (sums, draws)."""

    name: str
    kind: str
    count: int
    hash_of_names: str
    draws: Floats
    mean: Floats
    sd: Floats
    mcse_mean: Floats
    mcse_sd: Floats


@immutable(eq=False)
class Scores:
    """How well a model predicts rows that it has not seen, on the raw outcome's scale.

    Each array has an entry for each row used. A row counts as `weights` rows, and its figures are those of
    one of them. One with an imputed value, or whose weight is 0, is not scored: it has 0, and then NaN.
    `predicted` is the held-out mean (NaN for categories), and `p_loo` the row's share of the effective number
    of parameters. A `pareto_k` above `k_limit` marks an elpd that cannot be trusted. It is NaN for a row of
    a large table that is too slight to need one. `withheld` says why the scores have no total, if so.
    """

    weights: Floats
    elpd: Floats
    p_loo: Floats
    pareto_k: Floats
    k_limit: float
    predicted: Floats
    withheld: str | None


@immutable
class ParetoCounts:
    """Rows with a Pareto k up to `limit`, from there to 1, and above 1."""

    limit: float
    good: int
    high: int
    very_high: int


@immutable
class LooTotals:
    """If `withheld` gives a reason, then `elpd`, `se` and `looic` are NaN."""

    elpd: float
    se: float
    p_loo: float
    looic: float
    rows: int
    pareto_k: ParetoCounts
    withheld: str | None


@immutable(eq=False)
class FitMetrics:
    """The fit beside its own rows. For categories, `fitted` is the probability of the row's own category.

    `outcome` is NaN where it was imputed. `residual` is NaN for rows that are not `scored`, for categories
    and for censored rows. `elpd` is each row's share of the total, and so includes its weight.
    `outcome_sd` is the RMSE of guessing the outcome's average for every row.
    `log_likelihood` is that of all the rows, shaped (imputations, draws). It may be NaN in some draws.
    Several outcomes are scored together, and have no one fitted value: `by_outcome` has each one's figures.
    """

    outcome: Value
    scored: Mask
    fitted: Floats
    residual: Floats
    elpd: Floats
    rmse: float | None
    outcome_sd: float | None
    r_squared: Summary | None
    scores: Scores
    loo: LooTotals
    log_likelihood: Floats
    by_outcome: "tuple[FitMetrics, ...]" = ()


@immutable
class Sensitivity:
    """Power-scaling sensitivity of one parameter or question: to the priors, and to the likelihood."""

    name: str
    prior: float
    likelihood: float
    verdict: Literal["", "prior and data conflict", "strong prior, weak data"]
    most_sensitive_to: str


@immutable(eq=False)
class Results:
    """`fits` has one entry for each imputation. `dropped` counts the rows lost to each column's gaps, and
    `imputed` the cells filled. `convergence` has the worst R-hat of any imputation, and the ESS of them all.
    `metrics` is None for a fit to the priors alone. `plot_data` computes each outcome's when it is called.
    """

    spec: Spec
    dataset: Dataset
    dropped: Mapping[str, int]
    imputed: Mapping[str, int]
    notes: tuple[str, ...]
    fits: tuple[Fitted, ...]
    names: tuple[str, ...]
    parameters: Summary
    errors: Callable[[Mask], Errors]  # of some of the parameters
    checksums: tuple[Checksums, ...]
    convergence: Convergence
    answers: tuple[Answer, ...]
    metrics: FitMetrics | None
    sensitivity: tuple[Sensitivity, ...]
    plot_data: Callable[[], "list[PlotData]"]
    checks: tuple[Check, ...] = ()
    tables: "tuple[ResultsTable, ...]" = ()
    support: "Callable[[], DataSupport] | None" = None  # only a report needs it
    residuals: tuple[QuantileResiduals | None, ...] = ()  # of each outcome

    def draws_of(self, parameter: str) -> Floats:
        return np.concatenate([fit.posterior.parameters[parameter] for fit in self.fits])
