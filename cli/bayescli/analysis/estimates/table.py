"""Each outcome's main parameters, with their signs, ratios and shares in a region of no practical effect."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from bayescli.analysis.estimates.r_squared import marginal_r_squared
from bayescli.analysis.estimates.records import Effect, Estimate, Interval, ResultsTable
from bayescli.analysis.results import FitMetrics, Summary
from bayescli.analysis.summaries import pooled, summarise
from bayescli.families.ratios import Ratio
from bayescli.language.formula import columns_of
from bayescli.language.values import Floats
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.outcome.observed import RIGHT
from bayescli.spec.records import Report
from bayescli.terms.base import Predictor
from bayescli.terms.encoding import Encoding
from bayescli.terms.fixed_effects import FixedEffect


def results_tables(
    fits: Sequence[Fitted], parameters: Summary, metrics: FitMetrics | None, report: Report
) -> tuple[ResultsTable, ...]:
    """One for each outcome, or set of outcomes with one formula; and one for what is shared between them."""
    model = fits[0].model
    left, rope_is_of_ratios = _estimates(fits, parameters, report)
    rows, tables = len(model.table), []
    margins = {own.outcome.namespace: number for number, own in enumerate(model.by_outcome)}
    for namespace, number in margins.items():
        own, prefix = model.by_outcome[number], namespace.qualified("")
        names = [each.name for each in model.outcomes if each.namespace == namespace]
        estimates = tuple(left.pop(name) for name in list(left) if name.startswith(prefix))
        scored = (metrics.by_outcome or [metrics])[number] if metrics and len(names) == 1 else None
        whole = marginal = None
        if scored and scored.r_squared:
            whole = Interval.of(scored.r_squared)
            margin = [fit.by_outcome[number] for fit in fits]
            marginal = marginal_r_squared(margin, scored.scores.weights, report) if own.groups else None
        groups = {name: len(labels) for name, labels in groups_with_rows(own).items()}
        tables.append(
            ResultsTable(
                ", ".join(names), estimates, whole, marginal, rows, groups, rope_is_of_ratios, _events(own)
            )
        )
    return *tables, *[ResultsTable("", tuple(left.values()), None, None, rows, {})] * bool(left)


def groups_with_rows(model: Model) -> dict[str, set[str]]:
    """The labels that some fitted row reads, under the name of their grouping."""
    found: dict[str, set[str]] = {}
    for term in model.groups:
        labels, own = term.grouping.labels, found.setdefault(term.grouping.name, set())
        for key in (key for key in term.predictors if key in model.rows.designs):
            for design in model.rows.designs[key][term].lookups():
                own.update(labels[place] for place in np.unique(np.asarray(design.index)).tolist())
    return found


def _events(model: Model) -> int | None:
    observed = model.rows.observed
    if not (model.outcome.is_open_ended or observed.censored.any()):
        return None
    from bayescli.analysis.plot_records import is_time_to_event

    if not is_time_to_event(model):
        return None
    return int(np.sum((observed.row_censoring != RIGHT) & np.logical_not(observed.gaps)))


def _estimates(
    fits: Sequence[Fitted], parameters: Summary, report: Report
) -> tuple[dict[str, Estimate], bool]:
    """Also whether the region is read as one of ratios: it is if there are any, and it holds 1 and not 0."""
    model, found = fits[0].model, {}
    effects = {name: (effect, ratio) for name, effect, ratio in coefficient_effects(model)}
    hidden = {name for block in model.layout.values() for name in block.not_for_tables}
    low, high = report.rope or (0, 0)
    of_ratios = 0 < low < 1 < high and any(ratio for _, ratio in effects.values())
    rows = ((key, block, row) for key, block in model.layout.items() for row in range(len(block.names)))
    for place, (key, block, row) in enumerate(rows):
        if not block.main:
            continue
        name, draws = block.names[row], pooled([fit.posterior.blocks[key][row] for fit in fits])
        effect, ratio = effects.get(name, (None, None))
        has_sign = (block is model.b or block.is_correlation) and draws.min() < draws.max()
        signs = (float((draws > 0).mean()), float((draws < 0).mean())) if has_sign else None
        estimate = Estimate(name, Interval.of(parameters, place), signs, effect, is_shown=name not in hidden)
        ratios = _exponential(ratio.sign * draws) if ratio else None
        if ratios is not None and report.exponentiate is not False:
            summary = summarise(ratios[None], report.interval, report.kind)
            estimate = replace(estimate, ratio=ratio, as_ratio=Interval.of(summary))
        if report.rope and effect and effect.of_mean and (held := ratios if of_ratios else draws) is not None:
            estimate = replace(estimate, in_rope=float(((low <= held) & (held <= high)).mean()))
        found[name] = estimate
    return found, of_ratios


@np.errstate(over="ignore")
def _exponential(draws: Floats) -> Floats:
    return np.exp(draws, dtype=float)


def coefficient_effects(model: Model) -> Iterator[tuple[str, Effect, Ratio | None]]:
    """The coefficients that are differences. An intercept is none, nor is a label's own, nor a basis's."""
    for own in model.by_namespace:
        for predictor in (each for each in own.predictors.values() if each.role != "nonlinear"):
            ratio = _ratio(own, predictor)
            yield from ((name, effect, ratio) for name, effect in _effects(own, predictor))


def _effects(model: Model, predictor: Predictor) -> Iterator[tuple[str, Effect]]:
    key, scale = predictor.key, _scale(model, predictor)
    of_mean = predictor.role == "mean" or bool(predictor.patterns)
    of_curves = {effect.name for term in model.terms_of(key) for effect in term.fixed_effects(key)}
    products_by_column: dict[str, list[set[str]]] = {}
    for nodes in predictor.expansion.products:
        for column in columns_of(nodes):
            products_by_column.setdefault(column, []).append({node.text for node in nodes})
    for effect in model.coefficients.effects[key]:
        order = sum(not _is_every_label(factor) for factor in effect.factors)
        if not order or effect.name in of_curves or not all(factor.reads_alone for factor in effect.factors):
            continue
        nodes = tuple(factor.node for factor in effect.factors)
        sharing = (other for column in columns_of(nodes) for other in products_by_column.get(column, []))
        conditional = any(other - {node.text for node in nodes} for other in sharing)
        averaged = _averaged_over(effect, model.coefficients.effects[key])
        compared = (x for x in effect.factors if x.labelled and not _is_every_label(x))
        references = tuple(f"{x.node.text} = {x.levels[0]}" for x in compared)
        for name, words in zip(effect.names(), _words(effect), strict=True):
            before, _, after = (shown := predictor.qualified(name)).rpartition(name)
            words = before + words + after
            yield (
                shown,
                Effect(words, scale, columns_of(nodes), order, conditional, of_mean, averaged, references),
            )


def _averaged_over(effect: FixedEffect, effects: Sequence[FixedEffect]) -> tuple[str, ...]:
    """Contrasts that sum to zero over their labels, as all do that cannot be read alone."""
    own = {factor.node.text for factor in effect.factors}
    products = (each.factors for each in effects if own < {factor.node.text for factor in each.factors})
    found = (x.node.text for factors in products for x in factors if x.labelled and not x.reads_alone)
    return tuple(name for name in dict.fromkeys(found) if name not in own)


def _is_every_label(factor: Encoding) -> bool:
    return factor.labelled and len(factor.names()) == len(factor.levels)


def _words(effect: FixedEffect) -> list[str]:
    """In the order of its columns."""

    def of(factor: Encoding) -> list[str]:
        text, levels = factor.node.text, factor.levels
        if _is_every_label(factor):
            return [f"{text} = {level}" for level in levels]
        if factor.labelled:
            return [f"{text}: {level} against {levels[0]}" for level in levels[1:]]
        return [f"{text}, per {'average step' if levels else 'unit'}"]

    return [" × ".join(reversed(each)) for each in product(*map(of, reversed(effect.factors)))]


def _ratio(model: Model, predictor: Predictor) -> Ratio | None:
    outcome, observed = model.outcome, model.rows.observed
    if not (ratio := outcome.family.ratio(predictor.parameter)):
        return None
    subject = outcome.subject if outcome.event or outcome.categories else outcome.text
    ratio = replace(ratio, of=ratio.of.replace("{y}", subject))
    is_time = observed.censoring is not None and (observed.censoring == RIGHT).any()
    if ratio.stretches and is_time and len(model.predictors) == 1:
        ratio = replace(ratio, name="Time ratio", of=f"{subject}, in its mean and in every quantile")
    # Late entry leaves a hazard as it was.
    is_truncated = "trunc" in outcome.left.calls and not outcome.is_open_ended
    return ratio.within("before truncation") if is_truncated else ratio


def _scale(model: Model, predictor: Predictor) -> str:
    outcome, name = model.outcome, predictor.parameter
    link = outcome.links[name].name
    if predictor.role == "mean" or predictor.patterns:
        family, name = outcome.family.parts.get(name, outcome.family), outcome.text
        link = "log" if family.exponentiates else family.link.name
    return name if link == "identity" else f"the {link} scale of {name}"
