"""An outcome as it was learned: its family, transform, wrappers and labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescli.errors import UserError
from bayescli.families.base import Family, Parameter, Sample, Shape, Values
from bayescli.families.categories import Categories, Ordinal
from bayescli.families.links import IDENTITY, Link
from bayescli.families.tails import just_below
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Mask
from bayescli.model.outcome.distribution import Distribution
from bayescli.model.outcome.notes import outcome_notes
from bayescli.model.outcome.observed import Observed
from bayescli.model.outcome.raw_mean import has_raw_mean, raw_mean
from bayescli.model.outcome.reading import OutcomeReader
from bayescli.model.outcome.syntax import LeftSide
from bayescli.model.outcome.transform import Transform


@dataclass(frozen=True, eq=False)
class Outcome:
    """`raw` is the column inside the transform. A labelled outcome is its position among `labels`."""

    family: Family
    left: LeftSide
    raw: Node
    transform: Transform
    labels: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.raw.names()[0].name

    @property
    def text(self) -> str:
        return self.left.written.text

    @property
    def categories(self) -> tuple[str, ...]:
        return self.labels if isinstance(self.family, Categories) else ()

    @property
    def event(self) -> str | None:
        return self.labels[1] if self.labels and not self.categories else None

    @property
    def subject(self) -> str:
        """What a mean is of: the column, or its event."""
        return f"{self.name} = {self.event}" if self.event else self.name

    @property
    def means(self) -> dict[str, str]:
        """The key of each of the outcome's predictors, and the prefix of its coefficients' names."""
        if not self.categories or self.thresholds:
            return {"mu": ""}
        return {f"mu{number}": label for number, label in enumerate(self.labels[1:], 2)}

    @property
    def thresholds(self) -> int:
        return len(self.labels) - 1 if isinstance(self.family, Ordinal) else 0

    @property
    def ordered_thresholds(self) -> bool:
        return isinstance(self.family, Ordinal) and self.family.ordered_thresholds

    @property
    def noise(self) -> str | None:
        return self.family.noise if self.family.link is IDENTITY and self.left.keeps_sigma else None

    @property
    def has_mean(self) -> bool:
        return has_raw_mean(self.family, self.transform)

    @cached_property
    def links(self) -> dict[str, Link]:
        """The link of everything that may have a formula."""
        half = np.full(1, 0.5)
        others = self.parameters(Observed(half, half, {"trials": 2 * half}), 0.0)
        own = IDENTITY if self.categories else self.family.link
        return dict.fromkeys(self.means, own) | {parameter.name: parameter.link for parameter in others}

    def observe(self, scope: ColumnScope) -> Observed:
        return OutcomeReader(self.family, self.left, scope).observed(self.raw, self.transform, self.labels)

    def conditions(self, scope: ColumnScope) -> Observed:
        """Rows with no outcome. A column that they lack is an error only once it is needed."""
        return OutcomeReader(self.family, self.left, scope).conditions()

    @np.errstate(all="ignore")
    def with_outcome(self, observed: Observed, y: Floats) -> Observed:
        known = {name: array for name, array in observed.known.items() if name not in ("censoring", "y2")}
        return Observed(y, self.transform.forward(y), known, observed.absent)

    def notes(self, observed: Observed) -> list[str]:
        return outcome_notes(
            self.left, self.name, self.labels if self.event else (), self.transform, observed
        )

    def parameters(self, observed: Observed, offset: Floats | float) -> tuple[Parameter, ...]:
        found = self.family.parameters(_sample(observed, offset))
        return tuple(parameter for parameter in found if parameter.name != "sigma" or self.left.keeps_sigma)

    def scale(self, observed: Observed, offset: Floats | float) -> tuple[float, float]:
        return self.family.scale(_sample(observed, offset))

    def start_thresholds(self, observed: Observed) -> Floats:
        if not isinstance(self.family, Ordinal):
            return np.empty(0)
        counts = np.bincount(observed.y.astype(np.intp), observed.weights, len(self.labels))
        padded = counts + 0.5 * (counts.sum() / len(observed) if counts.any() else 1)
        return self.family.thresholds_for(padded / padded.sum())

    def is_density(self, observed: Observed) -> Mask:
        """The rows whose likelihood is a density, and not a probability."""
        at_an_atom = np.isin(observed.modelled, self.family.support.atoms)
        return ~at_an_atom & ~observed.censored & (not self.family.discrete)

    def is_plain_gaussian(self, observed: Observed) -> bool:
        plain = self.family.name == "gaussian" and self.family.link is IDENTITY
        return plain and not observed.censored.any() and not {"se", "lb", "ub"} & set(observed.known)

    def values(self, linear: Mapping[str, Floats], constant: Mapping[str, Floats]) -> Values:
        return Values(self.links, linear, constant)

    @np.errstate(all="ignore")
    def log_jacobian(self, observed: Observed) -> Floats:
        """0 for a row that is a probability, not a density, and where the transform has no finite slope."""
        jacobian = self.transform.log_jacobian(observed.y)
        return np.where(self.is_density(observed) & np.isfinite(jacobian), jacobian, 0)

    @np.errstate(all="ignore")
    def log_likelihood(self, observed: Observed, values: Values) -> Floats:
        """On the raw outcome's scale."""
        total = Distribution(self.family, observed, values).log_likelihood()
        if self.transform.steps and not self.family.discrete:
            total = total + self.log_jacobian(observed)
        if observed.weights is None:
            return total
        total = total * observed.weights
        total[:, observed.weights == 0] = 0
        return total

    @np.errstate(all="ignore")
    def mean(self, observed: Observed, values: Values) -> Floats:
        if not self.has_mean:
            problem = (
                f"with {self.text} from the {self.family.name} family, {self.name} may have no finite mean"
            )
            remedy = "Ask for predicted() and read its median, or for linear()."
            raise UserError(self.left.written.place, problem, remedy)
        return raw_mean(self._checked(observed, values), self.transform)

    @np.errstate(all="ignore")
    def draw(self, observed: Observed, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return self.transform.inverse(self._checked(observed, values).draw(rng, shape))

    @np.errstate(all="ignore")
    def cdf(self, observed: Observed, values: Values, at: Floats | float) -> Floats:
        """P(outcome <= at). For categories, `at` is a position from 0."""
        at, rising = np.asarray(at, dtype=float), self.transform.increasing
        modelled = self.transform.forward(at, clip=True)
        distribution = self._checked(observed, values)
        below = distribution.tail(
            modelled if rising else just_below(modelled, self.family.support), not rising
        )
        if self.transform.curves:
            below = below * (at >= self.transform.inverse(np.array(-np.inf if rising else np.inf)))
        draws = len(values.predictor(next(iter(self.means))))
        return np.broadcast_to(below, np.broadcast_shapes(below.shape, at.shape, (draws, len(observed))))

    def _checked(self, observed: Observed, values: Values) -> Distribution:
        """Away from the rows that were fitted, a link such as the identity can leave mu's range."""
        (lower, upper), link = self.family.mu_range, self.family.link
        if self.family.link_overreaches and ((values["mu"] < lower) | (values["mu"] > upper)).any():
            problem = (
                f"in some draws and rows the {link.name} link takes the mean outside {lower:g} to {upper:g}"
            )
            remedy = f"Ask about rows nearer the data, or use the {self.family.links[0].name} link."
            raise UserError(self.left.written.place, problem, remedy)
        return Distribution(self.family, observed, values)


def _sample(observed: Observed, offset: Floats | float) -> Sample:
    offsets = np.broadcast_to(offset, len(observed))
    return Sample(observed.modelled, observed.row_weights, offsets, observed.known)
