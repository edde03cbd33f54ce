"""What is computed only for pictures."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bayescli.analysis.results import Answer
from bayescli.dataset.table import Table
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Value
from bayescli.model.model import Model
from bayescli.model.outcome import Observed
from bayescli.model.outcome.observed import INTERVAL, RIGHT
from bayescli.model.prediction.measure import log_rate


def is_time_to_event(model: Model) -> bool:
    """Whether the outcome is a positive amount that some rows had not yet reached."""
    outcome, family = model.outcome, model.outcome.family
    is_positive = not family.discrete and (family.bounds == (0, np.inf) or log_rate(outcome) > 0)
    is_cut_short = np.isin(model.rows.observed.row_censoring, (RIGHT, INTERVAL)).any()
    return outcome.is_open_ended or bool(is_positive and is_cut_short)


@immutable(eq=False)
class ObservedData:
    """The fitted rows, with one outcome. What was imputed is missing again, in `table` and in `y`."""

    model: Model
    table: Table
    y: Floats
    effects: frozenset[str] = frozenset()  # the coefficients for which 0 is no difference

    def own_name(self, picture: str) -> str:
        """Apart from the same picture of another outcome."""
        return f"{picture}-{label}" if (label := self.model.joint.label) else picture

    def own_title(self, title: str) -> str:
        return f"{title}: {label}" if (label := self.model.joint.label) else title

    @property
    def censored(self) -> np.ndarray:
        return self.model.rows.observed.censored

    @property
    def is_binary(self) -> bool:
        family, trials = self.model.outcome.family, self.model.rows.observed.trials
        return family.counts_successes and (trials is None or bool((trials == 1).all()))

    @property
    def outcome_label(self) -> str:
        return self.model.outcome.subject

    def y_like(self, columns: Mapping[str, Value], rows: int) -> Floats:
        """The outcome; if the cases in `columns` all have one number of trials, then out of that many."""
        if (trials := self.model.rows.observed.trials) is None:
            return self.y
        asked = self.model.outcome.conditions(self.model.scope(Table("", columns, np.arange(rows)))).trials
        if asked is not None and np.ptp(asked):
            return self.y
        return self.y / np.where(trials > 0, trials, np.nan) * (1 if asked is None else asked[0])


@immutable(eq=False)
class Replicates:
    """Outcomes simulated for some `rows` whose outcome was observed, shaped (simulations, rows).

    `sampled` counts the rows that were drawn at random, if there were too many. Under censoring, `survival`
    has a grid of values, and then the share above each: in the data, and in each of the `few` simulations.
    """

    rows: Indices
    observed: Observed
    simulated: Floats
    few: Floats
    sampled: int | None
    survival: Floats | None


@immutable(eq=False)
class Trace:
    """Data, in order of `x`, that belong with some `rows` of an answer."""

    rows: Indices
    x: Floats
    y: Floats


@immutable(eq=False)
class Overlay:
    """Data to draw with an answer's curves along the column `x`.

    `steps` estimate survival without a model: by Kaplan and Meier's method, or Turnbull's. They are
    `unadjusted` if the model reads more than they are split by. `subset` counts their rows, if those are not
    all. Every step's rows have the values in `matched`, and every curve is `held` at some. A forecast has
    a curve for each combination of the columns in `series`. It follows its `history`, and `held_out` is what
    then happened.
    """

    x: str
    steps: Sequence[Trace] = ()
    is_turnbull: bool = False
    unadjusted: bool = False
    subset: int | None = None
    matched: tuple[str, ...] = ()
    held: tuple[str, ...] = ()
    series: tuple[str, ...] = ()
    history: Sequence[Trace] = ()
    held_out: Sequence[Trace] = ()


@immutable(eq=False)
class EffectCurve(Answer):
    """`data` and `overlay` are given only where they can be held against it.

    With `is_adjusted`, the data's `y` is the curve plus each row's residual.
    """

    data: ObservedData | None = None
    is_adjusted: bool = False
    overlay: Overlay | None = None


@immutable(eq=False)
class PlotData:
    """What only pictures show of an outcome. Any `probabilities` are shaped (categories, replicated rows)."""

    data: ObservedData
    effect_curves: tuple[EffectCurve, ...]
    replicates: Replicates
    probabilities: Floats | None
    overlay: Callable[[Answer], Overlay | None]
