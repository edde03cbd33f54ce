"""Correlated residuals: a row's outcomes are multivariate normal, or multivariate t with one nu."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import combinations

import numpy as np
import scipy

from bayescli import mathml
from bayescli.errors import UserError, listing
from bayescli.families.base import Shape, Values
from bayescli.families.location import standardised
from bayescli.immutable import immutable
from bayescli.language.stan import number
from bayescli.language.values import Floats
from bayescli.model.formulas import Formulas, OutcomeFormulas
from bayescli.model.joint.base import JointLikelihood
from bayescli.model.joint.rescor_stan import ROOT, exported_correlated, stan_correlated
from bayescli.model.joint.residuals import RowResiduals, outcome_patterns
from bayescli.model.likelihoods.base import Likelihood, StanPredictors
from bayescli.model.likelihoods.exported import Exported, Exporting
from bayescli.model.likelihoods.independent import weighted
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.outcome.distribution import NOISE_FACTOR
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks, ParameterBlock, correlation_matrices
from bayescli.parameters.prior import Prior
from bayescli.parameters.stated import PriorKey
from bayescli.stan import declarations
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment, render
from bayescli.terms.base import Design, PriorContext
from bayescli.terms.latent_values import LatentValues

_KEY = "rescor"
_WRAPPERS = ("se", "weights")
_WITHOUT = "set rescor: false"
_ROUNDING = 1e-7


@immutable(eq=False)
class CorrelatedResiduals(JointLikelihood):
    """Each outcome by itself still has its own family. A residual is in units of its row's whole scale.

    A row that lacks some outcomes has the density of the others, with their part of the correlations.
    """

    informs = True

    @classmethod
    def learn(cls, parts: tuple[Likelihood, ...], formulas: Formulas) -> "CorrelatedResiduals | None":
        by_default = formulas.bound and parts[0].outcome.family.has_residuals
        if not (by_default if formulas.rescor is None else formulas.rescor):
            return None
        for part, own in zip(parts, formulas.outcomes, strict=True):
            _refuse_unsuited(part, own, parts[0])
        if len(parts) < 2:
            problem = f"rescor correlates outcomes, but {parts[0].outcome.name} is the only one"
            raise UserError(
                formulas.outcomes[0].left.place, problem, "Take it out, or write mvbind(a, b) ~ x."
            )
        return cls(tuple(map(_sharing_nu, parts)))

    @property
    def has_nu(self) -> bool:
        return "nu" in self.parts[0].outcome.links

    @property
    def names(self) -> list[str]:
        return [part.outcome.name for part in self.parts]

    def tied_to(self, number: int) -> range:
        return range(len(self.parts))

    def check_latent(self, variable: LatentValues) -> None:
        """Values that are free in each row can make the residuals collinear, where the sampler is lost."""
        problem = f"{variable.call.text} does not go with correlated residuals (rescor)"
        raise UserError(variable.call.place, problem, f"Take it out, or {_WITHOUT}.")

    def blocks(self, context: PriorContext) -> Iterator[ParameterBlock]:
        names = tuple(f"rescor({first},{second})" for first, second in combinations(self.names, 2))
        keys: list[PriorKey] = [(name, "a parameter") for name in names if len(names) == 1]
        prior = context.stated.find(names[0], [*keys, (_KEY, "a class of parameters")], ["lkj"])
        yield ParameterBlock(
            _KEY, "rescor", names, np.zeros(len(names)), (prior or Prior("lkj", (1.0,)),),
            shared_name=names[0] if len(names) == 1 else _KEY, rank=1, is_correlation=True,
            advice="The data say little about {name}: give rescor the prior lkj(4), or set rescor: false.",
        )  # fmt: skip

    def constants(self, blocks: Blocks) -> dict[str, Floats]:
        return {_KEY: blocks[_KEY].T[..., None]}

    def at_point(self, variables: Mapping[str, Floats]) -> Mapping[str, Floats]:
        return {_KEY: variables[ROOT] @ variables[ROOT].T}

    @np.errstate(all="ignore")
    def log_likelihood(self, observed: Sequence[Observed], values: Sequence[Values]) -> Floats:
        residuals, total = [], np.zeros(())
        for part, seen, given in zip(self.parts, observed, values, strict=True):
            own = part.outcome.distribution(seen, given).values
            residuals.append(standardised(seen.modelled, own))
            of_scale = part.outcome.log_jacobian(seen) - own.log("sigma")
            total = total + np.where(seen.gaps, 0, of_scale)
        stacked, matrices = np.stack(np.broadcast_arrays(*residuals), axis=1), self._matrices(values[0])
        nu = values[0]["nu"] if self.has_nu else None
        densities = np.zeros((max(len(stacked), len(matrices)), len(observed[0])))
        for chosen, present in outcome_patterns(observed):
            some = (
                stacked
                if chosen.all() and len(present) == len(residuals)
                else stacked[:, present][..., chosen]
            )
            densities[:, chosen] = _log_density(some, matrices[:, present][..., present], nu)
        return weighted(total + densities, observed[0])

    @np.errstate(all="ignore")
    def draw(
        self, number: int, observed: Observed, values: Values, rng: np.random.Generator, shape: Shape
    ) -> Floats:
        outcome = self.parts[number].outcome
        own = outcome.distribution(observed, values).values
        return outcome.transform.inverse(own["mu"] + own["sigma"] * self.residual(number, values, rng, shape))

    @np.errstate(all="ignore")
    def residual(self, number: int, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return self._residuals(values).noise(number, {}, rng, shape)

    @np.errstate(all="ignore")
    def draw_given(
        self,
        number: int,
        observed: Observed,
        values: Values,
        residuals: Mapping[int, Floats],
        rng: np.random.Generator,
        shape: Shape,
    ) -> Floats:
        own = self.given_residuals(number, observed, values, residuals)
        noise = self._residuals(values).noise(number, residuals, rng, shape)
        return self.parts[number].outcome.transform.inverse(own["mu"] + own["sigma"] * noise)

    @np.errstate(all="ignore")
    def given_residuals(
        self, number: int, observed: Observed, values: Values, residuals: Mapping[int, Floats]
    ) -> Values:
        given = self._residuals(values).conditional(number, residuals)
        own = given.of(self.parts[number].outcome.distribution(observed, values).values)
        # This sigma is the row's whole scale, so no se() is to be added again.
        return replace(own, constant={**own.constant, NOISE_FACTOR: np.ones(())})

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        count, [prior] = len(self.parts), program.layout[_KEY].priors
        program.add_log_prior(
            prior.key or _KEY, f"lkj_corr_cholesky_lpdf({ROOT} | {number(prior.arguments[0])})"
        )
        start = {ROOT: lambda point: np.linalg.cholesky(correlation_matrices(point[_KEY], count)[0])}
        yield render("rescor", {}, start, names=self.names)
        if self.has_nu:
            program.add_prior("nu", "nu", program.layout["nu"].priors)
            yield declarations.scalar("nu", program.layout["nu"].priors[0])

    def stan(self, rows: Rows, predictors: StanPredictors, quick: bool, safe: bool) -> list[Fragment]:
        self._refuse_dependent_outcomes(rows)
        return stan_correlated(self._outcomes, rows, predictors, quick, safe)

    def exported(self, rows: Rows, export: Exporting) -> list[Exported]:
        self._refuse_dependent_outcomes(rows)
        return [exported_correlated(self._outcomes, rows.outcomes, export)]

    def text(self) -> list[str]:
        kind = "multivariate t, with one nu" if self.has_nu else "multivariate normal"
        return [f"The residuals of {', '.join(self.names)} are {kind}, and correlated by rescor."]

    def equations(self) -> list[mathml.Line]:
        residuals = [mathml.of_row(mathml.symbol("z"), name) for name in self.names]
        inputs = [*[mathml.symbol("nu")] * self.has_nu, mathml.numeral(0), mathml.words(_KEY)]
        joint = mathml.call("MVStudentT" if self.has_nu else "MVNormal", inputs)
        meaning = mathml.words(", where z is a residual over its scale")
        return [[*mathml.call("", residuals), mathml.operator("∼"), *joint, meaning]]

    @property
    def _outcomes(self) -> list[Outcome]:
        return [part.outcome for part in self.parts]

    def _matrices(self, values: Values) -> Floats:
        """Stored draws of a matrix that is nearly singular may have been rounded past the edge."""
        matrices = correlation_matrices(values[_KEY][..., 0].T, len(self.parts))
        return np.nan_to_num(matrices) + 1e-14 * np.eye(len(self.parts))

    def _residuals(self, values: Values) -> RowResiduals:
        return RowResiduals(self._matrices(values), values["nu"] if self.has_nu else None)

    def _refuse_dependent_outcomes(self, rows: Rows) -> None:
        """If one follows exactly from the others, the density has no bound as rescor nears its edge."""
        rows = rows.take(~np.any([seen.gaps for seen in rows.outcomes], axis=0))
        if not len(rows) or any("se" in seen.known for seen in rows.outcomes):
            return
        means = (rows.designs.get(part.outcome.key("mu"), Design()) for part in self.parts)
        columns = [
            {x.tobytes(): x for d in own.values() if d.index is None for x in d.values.T} for own in means
        ]
        shared = [x for key, x in columns[0].items() if all(key in own for own in columns)]
        outcomes = np.column_stack([seen.modelled - seen.modelled.mean() for seen in rows.outcomes])
        if len(rows) <= len(shared) + len(self.parts) + 1 or not np.ptp(outcomes, axis=0).all():
            return
        design, outcomes = np.column_stack([np.ones(len(rows)), *shared]), outcomes / outcomes.std(axis=0)
        residuals = outcomes - design @ np.linalg.lstsq(design, outcomes)[0]
        _, sizes, directions = np.linalg.svd(residuals, full_matrices=False)
        tied = [name for name, size in zip(self.names, directions[-1], strict=True) if abs(size) > 1e-4]
        if sizes[-1] < _ROUNDING * sizes[0] and len(tied) > 1:
            problem = f"each of {listing(tied)} follows exactly from the rest, which rescor cannot fit"
            remedy = "Leave one of them out. For shares of a whole, use cbind() with the dirichlet family."
            raise UserError(self.parts[self.names.index(tied[-1])].outcome.raw.place, problem, remedy)


def _log_density(residuals: Floats, correlations: Floats, nu: Floats | None) -> Floats:
    """`residuals` are shaped (draws, outcomes, rows)."""
    root, count, special = np.linalg.cholesky(correlations), residuals.shape[1], scipy.special
    whitened = np.linalg.inv(root) @ residuals
    squares = np.einsum("dkn,dkn->dn", whitened, whitened)
    height = -np.log(np.diagonal(root, 0, 1, 2)).sum(axis=1, keepdims=True)
    if nu is None:
        return height - (squares + count * np.log(2 * np.pi)) / 2
    height = height + special.gammaln(count / 2) - special.betaln(nu / 2, count / 2)
    return height - count / 2 * np.log(np.pi * nu) - (nu + count) / 2 * np.log1p(squares / nu)


def _refuse_unsuited(part: Likelihood, formulas: OutcomeFormulas, first: Likelihood) -> None:
    outcome, place, family = part.outcome, formulas.left.place, part.outcome.family.name
    if not outcome.family.has_residuals:
        problem = f"rescor needs Gaussian or Student outcomes, but {outcome.name} has the {family} family"
        raise UserError(place, problem, "Take rescor out. Outcomes can share group effects, as in (1 |p| g).")
    if family != (usual := first.outcome.family.name):
        problem = (
            f"rescor needs one family, but {first.outcome.name} is {usual} and {outcome.name} is {family}"
        )
        raise UserError(place, problem, f"Give them the same family, or {_WITHOUT}.")
    for name, call in outcome.left.calls.items():
        if name not in _WRAPPERS:
            problem = f"{call.text} does not go with correlated residuals (rescor)"
            raise UserError(call.place, problem, f"Take it out, or {_WITHOUT}.")
    if not part.merges_rows:
        problem = (
            f"the residuals of {outcome.name} are correlated between rows, which does not go with rescor"
        )
        raise UserError(formulas.main_as_written.place, problem, f"Take that term out, or {_WITHOUT}.")
    for node in (node for node, _ in formulas.others if node.name == "nu" and "nu" in outcome.links):
        problem = "under rescor the outcomes share one nu, so it cannot have a formula"
        raise UserError(node.place, problem, f"Take this formula out, or {_WITHOUT}.")


def _sharing_nu(part: Likelihood) -> Likelihood:
    if "nu" not in part.outcome.links:
        return part
    family = copy(part.outcome.family)
    family.namespace = replace(family.namespace, shared=("nu",))
    return replace(part, outcome=replace(part.outcome, family=family))


JOINT = CorrelatedResiduals
