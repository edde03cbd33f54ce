"""An outcome as it was learned: its family, transform, wrappers and labels."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from bayescli.errors import UserError
from bayescli.families.base import Family, Parameter, Sample, Values
from bayescli.families.links import IDENTITY, Link
from bayescli.families.tails import just_below
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Mask
from bayescli.model.lazy import Lazy
from bayescli.model.nonlinear import Nonlinear
from bayescli.model.outcome.distribution import Distribution, has_raw_mean, raw_mean
from bayescli.model.outcome.observed import CENSORING, EXACT, RIGHT, Observed
from bayescli.model.outcome.reading import OutcomeReader
from bayescli.model.outcome.syntax import LeftSide
from bayescli.model.outcome.transform import Transform
from bayescli.parameters.namespace import Namespace


@immutable(eq=False)
class Outcome:
    """`raw` is the column inside the transform. A labelled outcome is its position among `labels`.

    Its family knows parameters by their plain names, such as sigma. `key` gives their names in the model.
    """

    family: Family
    left: LeftSide
    raw: Node
    transform: Transform
    labels: tuple[str, ...]
    nonlinear: Nonlinear | None = None

    @property
    def namespace(self) -> Namespace:
        return self.family.namespace

    def key(self, name: str) -> str:
        return self.namespace.key(name)

    @property
    def mean_keys(self) -> list[str]:
        return [self.key(name) for name in self.family.means]

    @property
    def intercept_block(self) -> str | None:
        return self.family.intercept_block and self.key(self.family.intercept_block)

    @property
    def name(self) -> str:
        return self.raw.names()[0].name

    @property
    def text(self) -> str:
        return self.left.written.text

    @property
    def categories(self) -> tuple[str, ...]:
        return self.family.categories

    @property
    def event(self) -> str | None:
        return self.labels[1] if self.labels and not self.categories else None

    @property
    def subject(self) -> str:
        """What a mean is of: the column, or its event."""
        return f"{self.name} = {self.event}" if self.event else self.name

    @property
    def noise(self) -> str | None:
        return self.family.noise if self.family.link is IDENTITY and self.left.keeps_sigma else None

    @property
    def has_mean(self) -> bool:
        return not self.is_open_ended and has_raw_mean(self.family, self.transform)

    @property
    def is_open_ended(self) -> bool:
        """Whether its distribution was estimated only up to a last follow-up."""
        return self.family.follow_up[1] < np.inf

    @property
    def last_follow_up(self) -> float:
        """In the outcome's own units."""
        return float(self.transform.inverse(np.array(self.family.follow_up[1])))

    def is_past_follow_up(self, y: Floats) -> Mask:
        """With room for the rounding in a transform and its inverse."""
        return self.transform.forward(y, clip=True) > self.family.follow_up[1] * (1 + 1e-12)

    def refuse_past_follow_up(self, at: Floats) -> None:
        if self.is_open_ended and (late := self.is_past_follow_up(at)).any():
            problem = f"{at[late].max():g} is past the last follow-up, at {self.last_follow_up:g}"
            remedy = (
                f"The {self.family.name} family knows nothing later. To extrapolate, use one such as weibull."
            )
            raise UserError(self.left.written.place, problem, remedy)

    @cached_property
    def links(self) -> dict[str, Link]:
        """The link of everything that may have a formula."""
        means = {name: IDENTITY if self.categories else own.link for name, own in self.family.parts.items()}
        return means | {each.name: each.link for each in self._parameters()}

    @property
    def dispersion(self) -> Parameter | None:
        return next((parameter for parameter in self._parameters() if parameter.variance_power), None)

    def observe(self, scope: ColumnScope) -> Observed:
        return OutcomeReader(self.family, self.left, scope).observed(self.raw, self.transform, self.labels)

    def conditions(self, scope: ColumnScope) -> Observed:
        """Rows with no outcome. A column that they lack is an error only once it is needed."""
        return OutcomeReader(self.family, self.left, scope).conditions()

    @np.errstate(all="ignore")
    def with_outcome(self, observed: Observed, y: Floats) -> Observed:
        """A value past the last follow-up is censored there, as it would have been in the data."""
        known = {name: array for name, array in observed.known.items() if name not in ("censoring", "y2")}
        if self.is_open_ended and (late := self.is_past_follow_up(y)).any():
            y, known["censoring"] = np.where(late, self.last_follow_up, y), np.where(late, RIGHT, EXACT) * 1.0
        return Observed(y, self.transform.forward(y), known, observed.absent)

    def notes(self, observed: Observed) -> list[str]:
        """What a reader should know about how the outcome was understood."""
        notes = self.family.notes()
        if self.event:
            notes.append(
                f'The event modelled is {self.name} = "{self.labels[1]}", against "{self.labels[0]}".'
            )
        if observed.censoring is not None:
            counts = {kind: int((observed.censoring == code).sum()) for kind, code in CENSORING.items()}
            parts = [f"{n:,} {kind}-censored" for kind, n in counts.items() if n and CENSORING[kind] != EXACT]
            notes.append(f"Rows: {counts['none']:,} observed exactly, {', '.join(parts) or 'none censored'}.")
        if gaps := int(observed.gaps.sum()):
            notes.append(
                f"{self.name} is missing in {gaps:,} of the rows. They are kept, and it is not scored there."
            )
        if observed.weights is not None:
            total = f"{observed.weights.sum():,.10g}"
            notes.append(
                f"The weights sum to {total} over {len(observed):,} rows, and count as {total} rows."
            )
        if self.transform.steps and (
            scaled := [c.text for key, c in self.left.calls.items() if key in ("se", "cens", "trunc")]
        ):
            notes.append(f"{' + '.join(scaled)} is read on the scale of {self.text}, not of {self.name}.")
        return notes

    def sample(self, observed: Observed, offset: Floats | float) -> Sample:
        offsets = np.broadcast_to(offset, len(observed))
        return Sample(observed.modelled, observed.row_weights * ~observed.gaps, offsets, observed.known)

    def parameters(self, observed: Observed, offset: Floats | float) -> tuple[Parameter, ...]:
        found = self.family.parameters(self.sample(observed, offset))
        return tuple(
            parameter for parameter in found if parameter.name != self.family.noise or self.left.keeps_sigma
        )

    def scale(self, observed: Observed, offset: Floats | float) -> tuple[float, float]:
        return self.family.scale(self.sample(observed, offset))

    def difference(self, y: Floats, guess: Floats | float) -> Floats:
        """On the raw scale. Between angles it goes the short way round."""
        if not self.family.period:
            return y - guess
        turn = float(np.ptp(self.transform.inverse(np.array([0, self.family.period]))))
        return (y - guess + turn / 2) % turn - turn / 2

    def row_cost(self, observed: Observed) -> float:
        """Roughly, in plain densities. A tail that has no closed form costs about ten."""
        bounds = len({"lb", "ub"} & set(observed.known))
        return 1.0 if self.family.far_tails else 1 + 10 * (bounds + float(observed.censored.mean()))

    def is_density(self, observed: Observed) -> Mask:
        """The rows whose likelihood is a density, and not a probability."""
        at_an_atom = np.isin(observed.modelled, self.family.support.atoms)
        return ~at_an_atom & ~observed.censored & (not self.family.discrete)

    def values(self, linear: Mapping[str, Floats], constant: Mapping[str, Floats]) -> Values:
        """`linear` is by the model's keys, and `constant` by plain names."""
        own = [name for name in self.links if self.key(name) in linear]
        return Values(self.links, Lazy(own, lambda name: linear[self.key(name)]), constant)

    @np.errstate(all="ignore")
    def log_jacobian(self, observed: Observed) -> Floats:
        """0 for a row that is a probability, not a density, and where the transform has no finite slope."""
        jacobian = self.transform.log_jacobian(observed.y)
        return np.where(self.is_density(observed) & np.isfinite(jacobian), jacobian, 0)

    @np.errstate(all="ignore")
    def mean(self, observed: Observed, values: Values) -> Floats:
        if self.is_open_ended:
            problem = (
                f"the mean of {self.name} depends on what follows the last follow-up, at "
                f"{self.last_follow_up:g}, and the {self.family.name} family does not estimate that"
            )
            remedy = "Ask for rmst(table, time) or 1 - cdf(table, time), or use a family such as weibull."
            raise UserError(self.left.written.place, problem, remedy)
        if not self.has_mean:
            problem = (
                f"with {self.text} from the {self.family.name} family, {self.name} may have no finite mean"
            )
            remedy = "Ask for predicted() and read its median, or for linear()."
            raise UserError(self.left.written.place, problem, remedy)
        return raw_mean(self.distribution(observed, values), self.transform)

    @np.errstate(all="ignore")
    def cdf(self, observed: Observed, values: Values, at: Floats | float) -> Floats:
        """P(outcome <= at). For categories, `at` is a position from 0."""
        at, rising = np.asarray(at, dtype=float), self.transform.increasing
        modelled = self.transform.forward(at, clip=True)
        self.refuse_past_follow_up(at)
        distribution = self.distribution(observed, values)
        below = distribution.tail(
            modelled if rising else just_below(modelled, self.family.support), not rising
        )
        if self.transform.curves:
            below = below * (at >= self.transform.inverse(np.array(-np.inf if rising else np.inf)))
        draws = len(values.predictor(next(iter(self.family.means))))
        return np.broadcast_to(below, np.broadcast_shapes(below.shape, at.shape, (draws, len(observed))))

    def plain_log_likelihood(self, observed: Sequence[Observed], values: Values) -> Floats:
        """Of independent, unweighted rows, as they are modelled. `observed` has each of its columns."""
        return Distribution(self.family, observed[0], values).log_likelihood()

    def distribution(self, observed: Observed, values: Values) -> Distribution:
        """Away from the rows that were fitted, a link such as the identity can leave mu's range."""
        (lower, upper), link = self.family.mu_range, self.family.link
        if self.family.link_overreaches and ((values["mu"] < lower) | (values["mu"] > upper)).any():
            problem = (
                f"in some draws and rows the {link.name} link takes the mean outside {lower:g} to {upper:g}"
            )
            remedy = f"Ask about rows nearer the data, or use the {self.family.links[0].name} link."
            raise UserError(self.left.written.place, problem, remedy)
        return Distribution(self.family, observed, values)

    def _parameters(self) -> tuple[Parameter, ...]:
        """For what does not depend on the data."""
        half = np.full(1, 0.5)
        return self.parameters(Observed(half, half, {"trials": 2 * half}), 0.0)
