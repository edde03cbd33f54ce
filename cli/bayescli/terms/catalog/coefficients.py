"""The ordinary coefficients of all predictors. They form one vector, `b`, so that they are tuned together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np
from markupsafe import Markup

from bayescli import limits, mathml
from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.factored_matrix import FactoredMatrix
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Name
from bayescli.language.stan import Code, number
from bayescli.language.values import Floats
from bayescli.parameters.blocks import Blocks, Layout, ParameterBlock
from bayescli.parameters.distributions import SHRINKAGE
from bayescli.stan import declarations
from bayescli.stan.builder import RowData
from bayescli.stan.context import ProgramContext, selection
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.rising import RisingGaps, rising_gaps
from bayescli.stan.tuning import Tuning
from bayescli.terms.base import Learning, Predictor, PriorContext, Term, TermDesign
from bayescli.terms.catalog import term_functions
from bayescli.terms.coefficient_priors import CoefficientBlock, coefficient_block, joined
from bayescli.terms.fixed_effects import FixedEffect, design_of, learn_fixed_effects

_MOST_SHOWN = 24
_CODE_WORDS = ("id", "code", "group", "type", "category", "index")


@immutable(eq=False)
class Coefficients(Term):
    """Columns that change from draw to draw come last in each predictor, and their own terms add them."""

    stage = 1

    effects: Mapping[str, tuple[FixedEffect, ...]]

    @classmethod
    def learn(cls, learning: Learning) -> list["Coefficients"]:
        predictors = {predictor.key: predictor for predictor in learning.predictors}
        found = cls(predictors, {key: _learned(predictor, learning) for key, predictor in predictors.items()})
        if found.size > limits.MODEL_COLUMNS:
            problem = f"the model has {found.size:,} columns; the limit is {limits.MODEL_COLUMNS:,}"
            raise UserError(learning.predictors[0].place, problem, "Use fewer terms or categories.")
        return [found]

    @classmethod
    def among(cls, terms: Sequence[Term]) -> "Coefficients":
        """Every model has them."""
        return next(term for term in terms if isinstance(term, cls))

    @property
    def all_effects(self) -> list[FixedEffect]:
        """Of every predictor."""
        return [effect for own in self.effects.values() for effect in own]

    @cached_property
    def columns(self) -> dict[str, list[tuple[FixedEffect, str]]]:
        return {
            key: [(e, name) for e in effects for name in e.names()] for key, effects in self.effects.items()
        }

    @cached_property
    def places(self) -> dict[str, range]:
        """Where each predictor's coefficients lie in `b`."""
        stops = zip(self.columns.items(), accumulate(map(len, self.columns.values())), strict=True)
        return {key: range(stop - len(columns), stop) for (key, columns), stop in stops}

    @cached_property
    def steady(self) -> dict[str, int]:
        """How many of each predictor's columns are the same in every draw."""
        return {key: sum(effect.steady for effect, _ in columns) for key, columns in self.columns.items()}

    @property
    def size(self) -> int:
        return sum(map(len, self.places.values()))

    def block(self, layout: Layout) -> CoefficientBlock:
        block = layout["b"]
        assert isinstance(block, CoefficientBlock)
        return block

    def blocks(self, context: PriorContext) -> Iterator[ParameterBlock]:
        parts = []
        for key, predictor in self.predictors.items():
            parts.append(
                part := coefficient_block(predictor, self.effects[key], context.designs[key][self], context)
            )
            if predictor.intercept_block and part.shift.any():
                absorbing = context.layout[predictor.intercept_block]
                yield replace(absorbing, remarks=(part.at_means,) * len(absorbing.names))
            spreads = [prior.spread for prior in part.priors if 0 < prior.spread < np.inf]
            if predictor.role == "nonlinear" and spreads:  # only its stated priors tell its scale
                context.scales[key] = replace(context.scales[key], spread=spreads[0], evident=True)
        yield joined(parts)

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        return TermDesign(design_of(self.effects[predictor], scope, self.predictors[predictor].place))

    def centred(self, predictor: str, design: TermDesign, layout: Layout) -> TermDesign:
        block, own = self.block(layout), self.places[predictor]
        to_original = block.to_original[own.start : own.stop, own.start : own.stop]
        if isinstance(design.values, FactoredMatrix):
            return TermDesign(design.values.mixed(to_original, block.shift[own]))
        matrix = design.values @ to_original
        matrix -= block.shift[own]
        return TermDesign(matrix)

    def value(self, predictor: str, design: TermDesign, blocks: Blocks) -> Floats:
        first, count = self.places[predictor].start, self.steady[predictor]
        return design.values[:, :count] @ blocks["b"][first : first + count]

    def stan(self, predictor: str, design: TermDesign, data: RowData) -> Iterator[Code]:
        own, matrix = self.places[predictor][: (count := self.steady[predictor])], design.values[:, :count]
        if isinstance(matrix, FactoredMatrix):
            yield from _looked_up(matrix, Code("b" + selection(own, self.size)), predictor, data)
        elif count == 1 and (matrix == 1).all():
            yield Code(f"b[{own.start + 1}]")
        elif count:
            label = ", ".join(name for _, name in self.columns[predictor][:count])
            columns = data.numbers("X" if predictor == "mu" else f"X_{predictor}", matrix, label)
            yield columns * Code("b" + selection(own, self.size))

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        if not self.size:
            return
        block, computed = self.block(program.layout), dict[str, Sequence[int]]()
        gaps = RisingGaps()
        if (tuning := program.tuning) and (free := [n for n, prior in enumerate(block.priors) if prior.free]):
            gaps = rising_gaps(block.rising, tuning.factor, free)
            yield _whitening(tuning, free, gaps)
            computed[f"b_centre + b_factor * {'(spread_b .* z_b)' if tuning.widening else 'z_b'}"] = free
        for key, predictor in self.predictors.items():
            numbered = list(zip(self.places[key], self.columns[key], strict=True))
            for name, wanted in (("Intercept", False), ("slopes", True)):
                chosen = [place for place, (effect, _) in numbered if bool(effect.factors) == wanted]
                program.add_priors(predictor.qualified(name), block, chosen)
            shrunk = [place for place in self.places[key] if block.priors[place].shrinks]
            for prior_key in dict.fromkeys(block.priors[place].key for place in shrunk):
                together = [place for place in shrunk if block.priors[place].key == prior_key]
                yield from shrunk_coefficients(block, together, predictor, program)
                computed[f"shrunk_{together[0] + 1}"] = together
        yield from (declarations.vector(block, computed), gaps.fragment())
        moved = not np.array_equal(block.to_original, np.eye(self.size))
        data, absorbing = {"b_to_original": block.to_original} if moved else {}, dict[tuple[str, int], Any]()
        for key, predictor in self.predictors.items():
            shift = block.shift * np.isin(range(self.size), self.places[key])
            if predictor.intercept_block and shift.any():
                name = f"b_shift_{key}" if predictor.absorbed_by else predictor.namespace.key("b_shift")
                data[name], size = shift, len(program.layout[predictor.intercept_block].names)
                chosen = np.isin(range(size), predictor.absorbed_by).astype(int).tolist()
                absorbing.setdefault((predictor.intercept_block, size), {})[name] = any(chosen) and chosen
        yield render("uncentring", data, size=self.size, moved=moved, absorbing=absorbing)

    def text(self, predictor: str, estimate: Callable[[str], str] | None) -> list[str]:
        columns, found = self.columns[predictor], []
        for place, (effect, name) in zip(self.places[predictor], columns[:_MOST_SHOWN], strict=False):
            value = estimate(self.predictors[predictor].qualified(name)) if estimate else f"b{place + 1}"
            found.append(f"{value} * {name}" if effect.factors else value)
        return found + [f"({len(columns) - _MOST_SHOWN:,} more)"] * (len(columns) > _MOST_SHOWN)

    def mathml(self, predictor: str) -> list[Markup]:
        columns = self.columns[predictor]
        shown = zip(self.places[predictor], columns[:_MOST_SHOWN], strict=False)
        found = [
            mathml.times(mathml.below(mathml.symbol("β"), mathml.numeral(n + 1)), c[1]) for n, c in shown
        ]
        return found + [mathml.operator("⋯")] * (len(columns) > _MOST_SHOWN)

    def notes(self, table: Table, layout: Layout, noise: str | None) -> Iterator[str]:
        block = self.block(layout)
        for key, predictor in self.predictors.items():
            for effect in self.effects[key]:
                node = effect.factors[0].node if len(effect.factors) == 1 else None
                if (
                    isinstance(node, Name)
                    and effect.names() == [node.name]
                    and _looks_coded(node, predictor, table)
                ):
                    yield f"{node.name} is fitted as one slope. If it holds codes, write factor({node.name})."
        for key, predictor in self.predictors.items():
            if self.columns[key] and not self.columns[key][0][0].factors:
                prior = block.priors[first := self.places[key].start]
                if (prior.bounded or prior.name == "constant") and block.to_original[
                    first, first + 1 :
                ].any():
                    yield (
                        f"The prior holds {predictor.qualified('Intercept')} with predictors at their means. "
                        "To hold the reported one, for predictors at zero, write 0 + Intercept."
                    )


def _learned(predictor: Predictor, learning: Learning) -> tuple[FixedEffect, ...]:
    expansion, claimed = predictor.expansion, predictor.calls(term_functions())
    products = [product for product in expansion.products if len(product) > 1 or product[0] not in claimed]
    effects = learn_fixed_effects(products, expansion.intercept, learning.scope, learning.contrasts)
    others = [term for term in learning.terms if predictor.key in term.predictors]
    effects += [effect for term in others for effect in term.fixed_effects(predictor.key)]
    if predictor.intercept_block:
        if not (expansion.intercept and expansion.centred):
            problem = "an ordinal model has thresholds in place of an intercept"
            raise UserError(predictor.place, problem, "Take out the 0 + or - 1.")
        effects = effects[1:]
    elif not (effects or others or expansion.offsets):
        raise UserError(predictor.place, "this formula has no terms", "Write 1 for an intercept alone.")
    return tuple(sorted(effects, key=lambda effect: not effect.steady))


def _looks_coded(node: Name, predictor: Predictor, table: Table) -> bool:
    if node.name not in table or (
        predictor.expansion.intercept and not node.name.lower().endswith(_CODE_WORDS)
    ):
        return False
    distinct = np.unique(table.columns[node.name].numbers)
    return 2 <= len(distinct) <= 100 and distinct[0] in (0, 1) and bool((np.diff(distinct) == 1).all())


def _looked_up(matrix: FactoredMatrix, b: Code, predictor: str, data: RowData) -> Iterator[Code]:
    """A gradient then takes a few operations for each row, and not one for each of its columns."""
    shared = matrix.shared
    mix = data.table(f"X_{predictor}_mix", matrix.mix[matrix.places[0, shared]].toarray(), "from b to X's")
    yield data.numbers(f"X_{predictor}", matrix.entries[:, shared], "the columns") * Code(f"({mix * b})")
    for entries, places in zip(matrix.entries.T[~shared], matrix.places.T[~shared], strict=True):
        used, index = np.unique(places, return_inverse=True)
        mix = data.table(f"X_{predictor}_labels", matrix.mix[used].toarray(), "from b to each label's")
        effects = data.gathered(f"({mix * b})", f"label_{predictor}", index, "each row's label")
        yield data.times(effects, f"x_{predictor}", entries, "what its effect multiplies")


def _whitening(tuning: Tuning, free: list[int], gaps: RisingGaps) -> Fragment:
    data = {"b_centre": tuning.centre, "b_factor": tuning.factor}
    if widening := tuning.widening:
        data |= {"b_prior_precision": widening.prior, "b_variances": widening.variances}

    def whitened(point: Blocks) -> Floats:
        z = np.linalg.solve(tuning.factor, gaps.unbent(point["b"][:, 0])[free] - tuning.centre)
        return z / widening.spreads(point) if widening else z

    return render("whitening", data, {"z_b": whitened}, size=len(free), widening=widening)


def shrunk_coefficients(
    block: ParameterBlock, places: list[int], predictor: Predictor, program: ProgramContext
) -> Iterator[Fragment]:
    """A horseshoe or R2D2 prior, with brms's meaning of each argument."""
    prior, tag, size, tuning = block.priors[places[0]], places[0] + 1, len(places), program.tuning
    settings = dict(zip(SHRINKAGE[prior.name], prior.arguments, strict=True))
    noise = f" * {program.noises[predictor.key]}" if predictor.key in program.noises else ""
    if prior.name == "horseshoe":
        scale = settings["par_ratio"] / program.rows**0.5 or settings["scale_global"]
        start = {f"local_{tag}": np.ones(size), f"global_{tag}": scale / 2, f"slab_{tag}": 1.0}
        density = f"student_t_lpdf(global_{tag} | {number(settings['df_global'])}, 0, {number(scale)})"
    else:
        start = {f"shares_{tag}": np.full(size, 1 / size), f"R2_{tag}": settings["mean_R2"]}
        shapes = settings["prec_R2"] * np.array([settings["mean_R2"], 1 - settings["mean_R2"]])
        density = f"beta_lpdf(R2_{tag} | {', '.join(map(number, shapes))})"
    program.add_log_prior(prior.key, density)
    yield from [render("partial_one", {})] * bool(tuning)
    starts = {name: partial(_kept, name, usual) for name, usual in start.items()}
    yield render(prior.name, {}, starts, tag=tag, size=size, noise=noise, **settings)
    data = {f"info_b_{tag}": tuning.info[places]} if tuning else {}
    yield render("shrunk", data, {f"z_b_{tag}": lambda _: np.zeros(size)}, tag=tag, size=size, partial=tuning)


def _kept(name: str, usual: object, point: Blocks) -> object:
    return point.get(name, usual)


TERM = Coefficients
