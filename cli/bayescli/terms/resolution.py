"""What passes between a fit and a term that approximates something, and can be made finer."""

from collections.abc import Mapping

from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.values import Floats

# Plain numbers, which a saved fit holds. Higher is finer, so the larger of each serves two fits at once.
Resolution = tuple[float, ...]


@immutable(eq=False)
class RowInformation:
    """The slope and curvature of each row's log-likelihood in each predictor, by its key, at one point.

    `of_unknown_noise` are the predictors whose curvature rests on a dispersion that is itself fitted.
    """

    scope: ColumnScope
    slopes: Mapping[str, Floats]
    curvatures: Mapping[str, Floats]
    of_unknown_noise: frozenset[str]


@immutable
class Shortfall:
    """A term is too coarse for its draws. `wanted` is the finest that it can offer, perhaps its own."""

    wanted: Resolution
    finding: str
    advice: str
