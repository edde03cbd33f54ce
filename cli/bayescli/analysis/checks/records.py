"""What the checks of a model found."""

from collections.abc import Mapping
from typing import Literal

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Value

CheckName = Literal["shape", "spread", "hazards", "distribution", "autocorrelation", "extrapolation"]


@immutable
class Check:
    """`about` is a column, an outcome or a question. `outcome` is named only if the model has several.

    A failed check has a `finding`, which is one sentence. Its `line` is YAML to try in the spec, in place of
    the key that it starts with. It has none if no one line would help, and then the finding says what might.
    """

    name: CheckName
    about: str
    figures: Mapping[str, float]
    finding: str | None = None
    line: str | None = None
    outcome: str = ""

    @property
    def passed(self) -> bool:
        return self.finding is None


@immutable(eq=False)
class Smooth:
    """The residuals along a column. At each of `places` are their mean, its standard error, and their sd.

    `failed` has the checks that it shows to be wrong.
    """

    name: str
    column: Value
    places: Floats
    mean: Floats
    error: Floats
    spread: Floats
    failed: tuple[Check, ...] = ()


@immutable(eq=False)
class Quantiles:
    """Some of the residuals in order, with what a right model would give and the limits that it keeps to."""

    found: Floats
    expected: Floats
    lower: Floats
    upper: Floats


@immutable(eq=False)
class QuantileResiduals:
    """One outcome's, which are independent and standard normal if the model is right.

    They are of a sample of the rows if `sampled`. `predictors` has those with a failed check first.
    """

    values: Floats
    sampled: bool
    predictors: tuple[Smooth, ...]
    times: tuple[Smooth, ...]
    quantiles: Quantiles
    distribution: Check | None
