"""Formulas to predictors and effects, with their terms learned from the rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from bayescli import limits
from bayescli.errors import Place, UserError, nearest
from bayescli.language.columns import ColumnScope
from bayescli.language.formula import Bar, Expansion
from bayescli.language.nodes import Call, Name, Node
from bayescli.model.effects import EffectColumn, Effects, Part
from bayescli.model.formulas import Formulas
from bayescli.model.nonlinear import Nonlinear
from bayescli.model.outcome import Outcome
from bayescli.model.predictor import Predictor
from bayescli.spec.tables import Contrast
from bayescli.terms.grouping import learn_grouping
from bayescli.terms.products import Term, learn_terms
from bayescli.terms.smooth import Smooth, learn_smooths


@dataclass(frozen=True, eq=False)
class Structure:
    predictors: tuple[Predictor, ...]
    effects: tuple[Effects, ...]
    nonlinear: Nonlinear | None

    @cached_property
    def by_key(self) -> dict[str, Predictor]:
        return {predictor.key: predictor for predictor in self.predictors}

    @property
    def effect_count(self) -> int:
        """Of single group effects and wiggles, in all terms."""
        return sum(effects.size for effects in self.effects)

    @cached_property
    def family_intercepts(self) -> list[int]:
        """Their places among the coefficients, in the formulas for parameters such as sigma."""
        return [p.first for p in self.predictors if p.role == "family" and p.has_constant]


@dataclass(frozen=True)
class _Plan:
    key: str
    prefix: str
    role: Literal["mean", "family", "nonlinear"]
    place: Place
    expansion: Expansion


@dataclass(frozen=True)
class _Varying:
    plan: _Plan
    bar: Bar
    terms: tuple[Term, ...]


def learn_structure(
    formulas: Formulas,
    outcome: Outcome,
    family_parameters: Collection[str],
    scope: ColumnScope,
    contrasts: Mapping[str, Contrast],
) -> Structure:
    plans = _plans(formulas, outcome, family_parameters)
    predictors: list[Predictor] = []
    smooths: list[tuple[_Plan, Smooth]] = []
    for plan in plans:
        first = predictors[-1].coefficients.stop if predictors else 0
        own_smooths = _smooths(plan.expansion, scope)
        smooths += [(plan, smooth) for smooth in own_smooths]
        predictors.append(_predictor(plan, own_smooths, first, outcome, scope, contrasts))
    if (width := predictors[-1].coefficients.stop) > limits.MODEL_COLUMNS:
        problem = f"the model has {width:,} columns; the limit is {limits.MODEL_COLUMNS:,}"
        raise UserError(plans[0].place, problem, "Use fewer terms or categories.")
    parts = _group_parts(plans, scope, contrasts)
    for plan, smooth in smooths:
        number = len({part.effects for _, part in parts}) + 1
        column = EffectColumn(plan.key, plan.prefix, smooth.name)
        effects = Effects(number, smooth.node.place, (column,), smooth.mixture.shape[1])
        parts.append((plan.key, Part(effects, slice(0, 1), smooth)))
    keys = {plan.prefix: plan.key for plan in plans if plan.role == "nonlinear"}
    return Structure(
        tuple(replace(p, parts=tuple(part for key, part in parts if key == p.key)) for p in predictors),
        tuple(dict.fromkeys(part.effects for _, part in parts)),
        Nonlinear(formulas.main, keys) if isinstance(formulas.main, Node) else None,
    )


def _plans(formulas: Formulas, outcome: Outcome, family_parameters: Collection[str]) -> list[_Plan]:
    place, plans, used = formulas.main_as_written.place, [], set()
    if isinstance(formulas.main, Expansion):
        plans = [_Plan(key, prefix, "mean", place, formulas.main) for key, prefix in outcome.means.items()]
    elif len(outcome.means) > 1 or "mu" not in outcome.means:
        raise UserError(place, "a categorical outcome cannot have a nonlinear formula", "Use linear terms.")
    else:
        used = {name.name for name in formulas.main.names()}
    for number, (name, expansion) in enumerate(formulas.others, 1):
        _check_name(name, name.name in used, family_parameters, outcome)
        key = f"nl_{number}" if name.name in used else name.name
        plans.append(
            _Plan(key, name.name, "nonlinear" if name.name in used else "family", name.place, expansion)
        )
    return plans


def _check_name(name: Name, used: bool, family_parameters: Collection[str], outcome: Outcome) -> None:
    family = outcome.family.name
    if used and name.name in family_parameters:
        problem = f'"{name.name}" is a parameter of the {family} family'
        raise UserError(name.place, problem, "Use another name in the first formula.")
    if not used and name.name not in family_parameters:
        problem = f'"{name.name}" is not a parameter of this {family} model, nor a name in the first formula'
        raise UserError(name.place, problem, nearest(name.name, family_parameters) or "Remove this formula.")


def _is_smooth(product: tuple[Node, ...]) -> bool:
    return len(product) == 1 and isinstance(product[0], Call) and product[0].function == "s"


def _smooths(expansion: Expansion, scope: ColumnScope) -> list[Smooth]:
    terms = [":".join(node.text for node in product) for product in expansion.products]
    calls = [p[0] for p in expansion.products if _is_smooth(p) and isinstance(p[0], Call)]
    return learn_smooths(calls, scope, terms)


def _predictor(
    plan: _Plan,
    smooths: list[Smooth],
    first: int,
    outcome: Outcome,
    scope: ColumnScope,
    contrasts: Mapping[str, Contrast],
) -> Predictor:
    expansion = plan.expansion
    products = [product for product in expansion.products if not _is_smooth(product)]
    terms = learn_terms(products, expansion.intercept, scope, contrasts)
    terms += [Term((smooth,)) for smooth in smooths if smooth.names()]
    if outcome.thresholds and plan.role == "mean":
        if not (expansion.intercept and expansion.centred):
            problem = "an ordinal model has thresholds in place of an intercept"
            raise UserError(plan.place, problem, "Take out the 0 + or - 1.")
        terms = terms[1:]
    elif not (terms or expansion.bars or expansion.offsets):
        raise UserError(plan.place, "this formula has no terms", "Write 1 for an intercept alone.")
    terms.sort(key=lambda term: term.monotonic is not None)
    centred = expansion.centred and plan.role != "nonlinear"
    return Predictor(
        plan.key, plan.prefix, plan.role, plan.place, tuple(terms), expansion.offsets, (), first,
        expansion.intercept, centred,
    )  # fmt: skip


def _group_parts(
    plans: list[_Plan], scope: ColumnScope, contrasts: Mapping[str, Contrast]
) -> list[tuple[str, Part]]:
    tied: dict[object, list[_Varying]] = {}
    for plan in plans:
        for bar in plan.expansion.bars:
            terms = learn_terms(bar.varying.products, bar.varying.intercept, scope, contrasts)
            if any(term.monotonic for term in terms):
                raise UserError(bar.node.place, "mo() cannot vary by group", "Use it outside the group term.")
            tie = (bar.tie, *(factor.text for factor in bar.factors)) if bar.tie else len(tied)
            tied.setdefault(tie, []).append(_Varying(plan, bar, tuple(terms)))
    parts, seen = [], set()
    for number, members in enumerate(tied.values(), 1):
        effects, first = _group_effects(number, members, scope), 0
        for column in effects.columns:
            identity = column, frozenset(factor.text for factor in members[0].bar.factors)
            if identity in seen:
                remedy = "Write (0 + x | g) for a slope without another intercept, or join the terms."
                raise UserError(effects.place, f"{column.name} varies twice over the same groups", remedy)
            seen.add(identity)
        for member in members:
            width = sum(len(term.names()) for term in member.terms)
            parts.append((member.plan.key, Part(effects, slice(first, first + width), member.terms)))
            first += width
    return parts


def _group_effects(number: int, members: list[_Varying], scope: ColumnScope) -> Effects:
    bar = members[0].bar
    columns = tuple(
        EffectColumn(member.plan.key, member.plan.prefix, name)
        for member in members
        for term in member.terms
        for name in term.names()
    )
    if len(columns) > limits.VARYING_COLUMNS:
        problem = f"{len(columns)} columns vary in this group term; the limit is {limits.VARYING_COLUMNS}"
        raise UserError(bar.node.place, problem, "Let a label with many levels vary as (1 | g:label).")
    grouping = learn_grouping(bar.factors, scope)
    correlated = len(columns) > 1 and all(member.bar.correlated for member in members)
    return Effects(number, bar.node.place, columns, len(grouping.groups), grouping, correlated)
