"""What groups and smooths share: effects that are normal, with scales that are fitted."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from bayescli.component import Move
from bayescli.errors import UserError, listing
from bayescli.immutable import immutable
from bayescli.language.stan import number
from bayescli.language.values import Floats
from bayescli.parameters.blocks import Blocks, GaussianBlock, Layout, ParameterBlock
from bayescli.parameters.prior import Prior
from bayescli.stan import declarations
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.naming import tagged
from bayescli.stan.tuning import NonCentring, RowAverage, Tuning, coarsest_first
from bayescli.terms.base import Term

CENTRED = "for centred predictors"


@immutable(eq=False)
class GaussianTerm(Term):
    """`other_scales` are multiples of the scales' usual start, from which another mode may be reached."""

    other_scales: ClassVar[tuple[float, ...]]
    stan_kinds: ClassVar[tuple[str, ...]] = ("J", "Z", "z", "r", "sd", "level_scales")  # of its variables

    effects: GaussianBlock

    @property
    def sd_names(self) -> list[str]:
        raise NotImplementedError

    @property
    def sd_prior_name(self) -> str:
        return self.sd_names[0]

    def column_names(self) -> list[str]:
        """Of each thing that varies, such as `x|school` or `s(x)`."""
        raise NotImplementedError

    def gaussian_block(self) -> GaussianBlock:
        return self.effects

    def scales_and_effects(
        self,
        priors: Sequence[Prior],
        sizes: Sequence[float],
        kind: str,
        names: Iterable[str],
        to_original: Floats | None = None,
    ) -> list[ParameterBlock]:
        """`sizes` are the scales that the data's units suggest. `kind` and `names` are the effects'."""
        priors = [prior.within(0, math.inf, name) for prior, name in zip(priors, self.sd_names, strict=True)]
        for prior in (prior for prior in priors if prior.start() <= 0):
            raise UserError(prior.place, "a standard deviation must be above 0", "Take the term out instead.")
        start = np.array([prior.start(size / 2) for prior, size in zip(priors, sizes, strict=True)])
        scales = ParameterBlock(
            self.effects.key("sd"), "sd", tuple(self.sd_names), start, tuple(priors), least=0, is_scale=True,
            to_original=to_original, remarks=(CENTRED * (to_original is not None),) * len(priors),
            advice="The data say too little about {name}: give it a tighter prior, or take its term out.",
        )  # fmt: skip
        zeros, columns = np.zeros(self.effects.size), tuple(self.column_names())
        advice = (
            f"Give {listing(self.sd_names, quote='')} a tighter prior, or take out the term with {{name}}."
        )
        return [
            scales,
            ParameterBlock(
                self.effects.key("r"), kind, tuple(names), zeros, advice=advice, columns=columns, rank=2
            ),
        ]

    def other_starts(self, layout: Layout) -> list[Move]:
        """Effects may be shrunk away, with their signal taken for noise, or be left free."""
        block = layout[self.effects.key("sd")]

        def move(factor: float) -> Move:
            scales = [[p.start(usual * factor)] for p, usual in zip(block.priors, block.start, strict=True)]
            return lambda point: {**point, block.key: np.array(scales)}

        return list(map(move, self.other_scales))

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        """The scales. `stan_effects` declares the effects of all such terms together."""
        effects, computed = self.effects, {}
        sd, cor, n = program.layout[effects.key("sd")], program.layout.get(effects.key("cor")), effects.number
        if folding := program.folding(sd.key):
            fragment, expression = declarations.folded(sd.key, folding)
            computed[expression] = range(effects.width)
            yield fragment
        yield declarations.vector(sd, computed)
        program.add_priors(self.sd_prior_name, sd, range(effects.width))
        if cor:
            density = f"lkj_corr_cholesky_lpdf(L_{n} | {number(cor.priors[0].arguments[0])})"
            program.add_log_prior(cor.priors[0].key or self.sd_prior_name.replace("sd", "cor", 1), density)
        if effects.width > 1:
            data = {} if sd.to_original is None else {f"r_to_original_{n}": sd.to_original}
            start = {f"L_{n}": lambda point: _root(effects, point) / point[sd.key]} if cor else {}
            context = {"correlated": cor, "centred": data, "has_effects": program.has_effects}
            yield render(
                "covariance", data, start, n=n, width=effects.width, as_given=program.readable, **context
            )

    @property
    def subject(self) -> str:
        """What its variables are named after in the exported program."""
        return self.column_names()[0]

    def stan_names(self) -> dict[str, str]:
        return tagged({self.effects.key(kind): kind for kind in self.stan_kinds}, self.subject)

    def at_point(self, variables: Mapping[str, Floats]) -> Mapping[str, Floats]:
        root = variables.get(self.effects.key("L"))
        return {} if root is None else {self.effects.key("cor"): root @ root.T}


def stan_effects(
    blocks: Sequence[GaussianBlock], tuning: Tuning | None, readable: bool = False
) -> Iterator[Fragment]:
    """Non-centred, or as far from that as the tuning says. Each may depend on those with fewer levels."""
    partial, preconditioning = (tuning.partial, tuning.preconditioning) if tuning else ({}, None)
    terms = list(blocks) if readable else coarsest_first(blocks)
    yield from (_declared(effects, effects in partial, readable) for effects in terms)
    if preconditioning:
        data = {f"directions_{effects.number}": own for effects, own in preconditioning.directions.items()}
        extra = preconditioning.extra
        yield render("preconditioning", data | {"extra_scale": extra}, terms=terms, count=len(extra))
    for effects in reversed(list(partial)):
        width, own = effects.width, partial[effects]
        yield render("partial_one", {}) if width == 1 else render("partial_several", {}, width=width)
        if own.joint is not None:
            yield render("partial_joint", {})
        yield from (scale.rows for scale in own.variance if isinstance(scale, RowAverage))
        data = _partial_data(effects, own)
        yield render(
            "partial",
            data,
            n=effects.number,
            width=width,
            own=own,
            levels=effects.levels,
            joint=0 if own.joint is None else len(own.joint),
            preconditioned=preconditioning,
            scaled=effects.stan_level_scales,
            linked=effects.stan_linked,
        )


def _declared(effects: GaussianBlock, partial: bool, readable: bool) -> Fragment:
    n, levels, width = effects.number, effects.levels, effects.width

    def standardised(point: Blocks) -> Floats:
        if not partial and (own := effects.unlinked(point)) is not None:
            return own
        values = point[effects.key("r")].reshape(width, levels) / np.sqrt(
            effects.level_variances(point).ravel()
        )
        z = np.zeros_like(values) if partial else np.linalg.solve(_root(effects, point), values)
        return z.T if width > 1 else z[0]

    start = {effects.key("z"): standardised}
    context = {
        "n": n,
        "width": width,
        "partial": partial,
        "label": effects.label,
        "scales": effects.stan_level_scales,
        "linked": effects.stan_linked(effects.key("z"), *["" if readable else f"rep_vector(0, J_{n})"] * 2),
        "readable": readable,
    }
    return replace(render("effects", {f"J_{n}": levels}, start, **context), standardised=tuple(start))


def _root(effects: GaussianBlock, point: Blocks) -> Floats:
    return np.linalg.cholesky(effects.covariance(point)[0]).astype(float)


def _partial_data(effects: GaussianBlock, own: NonCentring) -> dict[str, Any]:
    n = effects.number
    info = own.info.reshape(effects.levels, -1) if effects.width > 1 else own.info.ravel()
    data: dict[str, Any] = {f"info_{n}": info, f"score_{n}": own.score}
    if any(own.variance):
        data[f"variance_{n}"] = np.array(list(own.variance.values()))
    if own.cross.size:
        data[f"cross_{n}"] = own.cross
    data |= {f"{block}_cross_{n}": cross for block, cross in own.intercept_cross.items()}
    if own.joint is not None:
        data[f"joint_info_{n}"], rest = np.hsplit(own.joint, [len(own.joint)])
        data |= {f"rest_cross_{n}": rest} if rest.size else {}
    for nesting in own.nestings:
        pair, single = f"{n}_{nesting.coarser.number}", nesting.coarser.width == 1
        if nesting.parents is None:
            data[f"cross_{pair}"] = nesting.cross
            continue
        data[f"parent_{pair}"] = nesting.parents + 1
        data[f"cross_{pair}"] = nesting.cross[:, 0] if single else nesting.cross
    return data
