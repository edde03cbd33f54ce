"""Correlated residuals: a row's outcomes are multivariate normal, or multivariate t with one nu."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import combinations

import numpy as np
import scipy

from bayescli import mathml
from bayescli.errors import UserError, listing
from bayescli.families.base import Shape, StanRows, Values
from bayescli.families.location import stan_standardised, stan_with_known_error, standardised
from bayescli.families.stan_distribution import stan_vector
from bayescli.immutable import immutable
from bayescli.language.stan import Code, apply, number
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.formulas import Formulas, OutcomeFormulas
from bayescli.model.joint.base import JointLikelihood, merged, stan_rows, weighted
from bayescli.model.joint.residuals import RowResiduals
from bayescli.model.likelihoods.base import Likelihood, StanPredictors
from bayescli.model.likelihoods.exported import Exported, Exporting, log_jacobian
from bayescli.model.likelihoods.least_squares import sufficient_rows
from bayescli.model.outcome import Observed
from bayescli.model.outcome.distribution import NOISE_FACTOR
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks, ParameterBlock, correlation_matrices
from bayescli.parameters.prior import Prior
from bayescli.parameters.stated import PriorKey
from bayescli.stan import declarations
from bayescli.stan.builder import CodeBuilder
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.readable import for_each_row
from bayescli.terms.base import Design, PriorContext

_KEY, _ROOT = "rescor", "L_rescor"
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

    def blocks(self, context: PriorContext) -> Iterator[ParameterBlock]:
        # Values that are free in each row can make the residuals collinear, and the sampler is lost there.
        for variable in (v for own in context.designs.values() for term in own for v in term.latent_values()):
            problem = f"{variable.call.text} does not go with correlated residuals (rescor)"
            raise UserError(variable.call.place, problem, f"Take it out, or {_WITHOUT}.")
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
        return {_KEY: variables[_ROOT] @ variables[_ROOT].T}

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
        for chosen, present in _patterns(observed):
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
            prior.key or _KEY, f"lkj_corr_cholesky_lpdf({_ROOT} | {number(prior.arguments[0])})"
        )
        start = {_ROOT: lambda point: np.linalg.cholesky(correlation_matrices(point[_KEY], count)[0])}
        yield render("rescor", {}, start, names=self.names)
        if self.has_nu:
            program.add_prior("nu", "nu", program.layout["nu"].priors)
            yield declarations.scalar("nu", program.layout["nu"].priors[0])

    def stan(self, rows: Rows, predictors: StanPredictors, quick: bool, safe: bool) -> list[Fragment]:
        self._refuse_dependent_outcomes(rows)
        builder, count, weights = CodeBuilder(safe), len(self.parts), rows.row_weights
        # Rotated rows no longer say how many they stand for.
        counts = [weights @ ~seen.gaps for seen in rows.outcomes]
        totals = {present.tobytes(): weights @ chosen for chosen, present in _patterns(rows.outcomes)}
        if quick:
            rows = (self._is_least_squares(rows) and sufficient_rows(rows)) or merged(rows)
        fragments, linear = predictors(rows, "")
        builder.statements.append(f"matrix[N, {count}] residuals;")
        for place, (part, seen) in enumerate(zip(self.parts, rows.outcomes, strict=True)):
            own = stan_with_known_error(stan_rows(builder, part.outcome, seen, linear))
            residual = stan_standardised(own.data(part.outcome.key("y"), own.y), own)
            builder.statements.append(f"residuals[:, {place + 1}] = {residual};")
            if (log_sigma := own.log("sigma")).per_row:
                own.add(-log_sigma, is_seen=1.0 * ~seen.gaps)
            else:
                builder.add(-builder.declare("real", "observations", float(counts[place])) * log_sigma)
        for chosen, present in _patterns(rows.outcomes):
            cases = builder.declare("real", "observations", float(totals[present.tobytes()]))
            self._add_density(own.where(chosen, "pattern"), present, cases)
        heading = f"{', '.join(self.names)} ~ multivariate {self.parts[0].outcome.family.name}"
        return [*fragments, builder.fragment(heading)]

    def exported(self, rows: Rows, export: Exporting) -> list[Exported]:
        self._refuse_dependent_outcomes(rows)
        observed = rows.outcomes
        outcomes, count, data = [part.outcome for part in self.parts], len(self.parts), export.data
        values, seen = (
            np.column_stack(x) for x in zip(*((o.modelled, ~o.gaps) for o in observed), strict=True)
        )
        label = "columns: " + ", ".join(outcome.left.response.text for outcome in outcomes)
        y = Code(data.declare(f"array[N] vector[{count}]", "y", values, label) + "[n]")
        each = list(map(export.inputs, outcomes, observed))
        mu, sigma = (stan_vector([inputs[name] for inputs in each]) for name in ("mu", "sigma"))
        name, nu = ("multi_student_t", [Code("nu")]) if self.has_nu else ("multi_normal", [])
        root = apply("diag_pre_multiply", sigma, Code(_ROOT))
        distribution = each[0].named(f"{name}_cholesky", "+" * len(nu) + "v-", *nu, mu, root)
        distribution = replace(distribution, valid=(*distribution.valid, f"is_positive(prod({sigma}))"))
        if self.has_nu:
            noise = apply("multi_normal_cholesky_rng", Code(f"zeros_vector({count})"), root)
            distribution = replace(distribution, draw=mu + noise * Code("sqrt(nu / chi_square_rng(nu))"))
        density = distribution.log_density(y)
        if not seen.all():
            label = "the outcomes that each row has come first. For its others, y holds stand-ins"
            data.declare(
                f"array[N, {count}] int", "present", np.argsort(~seen, axis=1, kind="stable") + 1, label
            )
            data.column("count_present", seen.sum(axis=1), "how many it has", whole=True)
            own = "present[n, 1:count_present[n]]"
            covariance = Code(f"tcrossprod({root}[{own}])")
            part = each[0].named(name, "-" * (len(nu) + 2), *nu, Code(f"({mu})[{own}]"), covariance)
            density = part.log_density(Code(f"{y}[{own}]"))
        model, scores = export.rows(outcomes[0], observed[0], [[("", density)]], seen.sum(axis=1) > 0)
        skips = not (seen.all() and observed[0].row_weights.all())
        draws = [f"array[N] vector[{count}] y_rep;", *for_each_row(export.draw("y_rep", distribution, skips))]
        return [Exported(model, scores, draws, np.sum(list(map(log_jacobian, outcomes, observed)), axis=0))]

    def text(self) -> list[str]:
        kind = "multivariate t, with one nu" if self.has_nu else "multivariate normal"
        return [f"The residuals of {', '.join(self.names)} are {kind}, and correlated by rescor."]

    def equations(self) -> list[mathml.Line]:
        residuals = [mathml.of_row(mathml.symbol("z"), name) for name in self.names]
        inputs = [*[mathml.symbol("nu")] * self.has_nu, mathml.numeral(0), mathml.words(_KEY)]
        joint = mathml.call("MVStudentT" if self.has_nu else "MVNormal", inputs)
        meaning = mathml.words(", where z is a residual over its scale")
        return [[*mathml.call("", residuals), mathml.operator("∼"), *joint, meaning]]

    def _matrices(self, values: Values) -> Floats:
        """Stored draws of a matrix that is nearly singular may have been rounded past the edge."""
        matrices = correlation_matrices(values[_KEY][..., 0].T, len(self.parts))
        return np.nan_to_num(matrices) + 1e-14 * np.eye(len(self.parts))

    def _residuals(self, values: Values) -> RowResiduals:
        return RowResiduals(self._matrices(values), values["nu"] if self.has_nu else None)

    def _add_density(self, rows: StanRows, present: Indices, cases: Code) -> None:
        """Of the residuals of some outcomes, in rows that count as `cases`."""
        count, root, residuals = len(present), Code(_ROOT), "residuals"
        if rows.label:
            residuals += f"[{rows.integers('index', rows.positions + 1)}]"
        if count < len(self.parts):
            picks = rows.builder.declare(
                f"matrix[{len(self.parts)}, {count}]", "picks", np.eye(len(self.parts))[:, present]
            )
            own = Code(f"cholesky_decompose(tcrossprod({picks}' * {_ROOT}))")
            root, residuals = (
                rows.builder.define(f"matrix[{count}, {count}]", "root", own),
                f"{residuals} * {picks}",
            )
        rows.builder.add(-cases * Code(f"sum(log(diagonal({root})))"))
        whitened = f"{residuals} * mdivide_left_tri_low({root}, diag_matrix(rep_vector(1, {count})))'"
        if not self.has_nu and rows.weights is None:
            rows.builder.add(Code(f"-0.5 * dot_self(to_vector({whitened}))"))
            return
        squares = Code(f"square({whitened}) * rep_vector(1, {count})", per_row=True)
        squares, nu = rows.local("distances", squares), Code("nu")
        if self.has_nu:
            rows.builder.add(-cases * (apply("lbeta", nu / 2, count / 2) + count / 2 * apply("log", nu)))
            rows.add(apply("log", 1 + squares / nu), -(nu + count) / 2)
        else:
            rows.add(squares, Code("-0.5"))

    def _is_least_squares(self, rows: Rows) -> bool:
        means = [key for part in self.parts for key in part.outcome.mean_keys]
        plain = all(part.outcome.family.least_squares for part in self.parts) and list(rows.designs) == means
        return plain and not any("se" in seen.known or seen.gaps.any() for seen in rows.outcomes)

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


def _patterns(observed: Sequence[Observed]) -> Iterator[tuple[Mask, Indices]]:
    """The rows that have the same outcomes, and which those are. A row with none is left out."""
    kinds = (1 << np.arange(len(observed))) @ ~np.array([seen.gaps for seen in observed])
    for kind in np.unique(kinds[kinds > 0]):
        yield kinds == kind, np.flatnonzero((kind >> np.arange(len(observed))) & 1)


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
