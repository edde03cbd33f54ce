"""What a results table holds, and what the rows do and do not support."""

from collections.abc import Mapping
from typing import Literal

from bayescli.analysis.results import Summary
from bayescli.families.ratios import Ratio
from bayescli.immutable import immutable
from bayescli.language.values import Indices

# Without some row, a quantity would lie elsewhere; or in the same place, but be much less well known.
Leaning = Literal["moved", "informed", ""]


@immutable
class Interval:
    median: float
    lower: float
    upper: float
    spread: float

    @classmethod
    def of(cls, summary: Summary, place: int = 0) -> "Interval":
        spread = summary.mad_sd[place] or summary.sd[place]
        return cls(*map(float, (summary.median[place], summary.lower[place], summary.upper[place], spread)))


@immutable
class Effect:
    """A coefficient that can be read alone. `words` say what it compares, and `scale` what it is added to.

    `order` counts the variables in its product. It is `conditional` if another term shares a column with it.
    `averaged_over` names the factors in products with it whose contrasts have no reference label.
    """

    words: str
    scale: str
    columns: tuple[str, ...]
    order: int
    conditional: bool
    of_mean: bool
    averaged_over: tuple[str, ...] = ()
    references: tuple[str, ...] = ()  # the labels that it is against, such as arm = control


@immutable
class Estimate:
    """One parameter. `signs` are the probabilities that it is above 0, and below."""

    name: str
    value: Interval
    signs: tuple[float, float] | None = None
    effect: Effect | None = None
    ratio: Ratio | None = None
    as_ratio: Interval | None = None
    in_rope: float | None = None
    is_shown: bool = True  # if not, only the CSV file has it


@immutable
class ResultsTable:
    """Of one outcome, or with no `outcome` of what several share. `groups` counts those that have rows."""

    outcome: str
    estimates: tuple[Estimate, ...]
    r_squared: Interval | None
    marginal_r_squared: Interval | None
    rows: int
    groups: Mapping[str, int]
    rope_is_of_ratios: bool = False
    events: int | None = None  # the rows in which a time ended


@immutable(eq=False)
class DataSupport:
    """`influential` are the places of the rows with the highest Pareto k, the highest first.

    `leans` says how an answer or a main parameter leans on one of them. One that was not examined is
    absent. `without_data` has the labels that no fitted row has, under the name of their grouping.
    """

    influential: Indices
    leans: Mapping[str, Leaning]
    without_data: Mapping[str, tuple[str, ...]]
