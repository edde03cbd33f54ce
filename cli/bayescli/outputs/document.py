"""results.json. The terminal summary is made from it too, so an unchanged fit needs no draws."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from bayescli.analysis.checks.records import Check
from bayescli.analysis.precision import rounded
from bayescli.analysis.results import FIGURES, Answer, Checksums, Errors, FitMetrics, Results, Summary
from bayescli.dataset.loading import Dataset
from bayescli.language.values import Floats, Value
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.outputs.equation import equation_lines
from bayescli.outputs.findings import HEAVY_TAILS
from bayescli.spec.records import Report, Spec

FORMAT = 2
Document = dict[str, Any]

_DECIMALS = {"rhat": 3, "ess_bulk": 0, "ess_tail": 0}


def results_document(results: Results, record: Mapping[str, Any], single_effects: bool = False) -> Document:
    """With `single_effects` they are listed among the parameters, as format 1 had them."""
    fits, model, report = results.fits, results.fits[0].model, results.spec.report
    listed = np.array(model.is_main, dtype=bool) | single_effects
    blocks = (block for block in model.layout.values() if single_effects or block.main)
    kinds = ((name, block.kind) for block in blocks for name in block.names)
    diagnostics = {name: getattr(results.convergence, name)[listed].round(n) for name, n in _DECIMALS.items()}
    cells = _cells(results.parameters.take(listed), results.errors(listed), diagnostics)
    parameters = {name: {"kind": kind, **cell} for (name, kind), cell in zip(kinds, cells, strict=True)}
    return {
        "format": FORMAT,
        **model_part(results.spec, model),
        "rows": rows_part(results.dataset, model, results.dropped, results.imputed, len(fits)),
        "notes": list(results.notes),
        "equation": equation_lines(model, parameters),
        "interval": {"probability": report.interval, "kind": report.kind},
        "parameters": parameters,
        "effects": {each.name: _effects(each) for each in results.checksums},
        **answers_part(results.answers, report),
        **(_metrics_part(results.metrics, model) if results.metrics else {"loo": None}),
        **outcomes_part(model, results.metrics),
        "diagnostics": _diagnostics(results),
        "checks": [_check(each) for each in results.checks],
        "sensitivity": [_to_places(asdict(each), 3) for each in results.sensitivity],
        "record": dict(record),
    }


def upgraded(recorded: Document) -> Document:
    """A record of any format, in today's shape. Format 1 keeps its single effects, in place of checksums."""
    return {"effects": {}, "checks": [], **recorded}


def model_part(spec: Spec, model: Model) -> Document:
    return {
        "title": spec.title,
        "formula": [formula.text for formula in spec.formulas],
        "family": ", ".join(dict.fromkeys(outcome.family.name for outcome in model.outcomes)),
        **outcomes_part(model),
        "prior_only": model.prior_only,
        "priors": [asdict(line) for line in model.prior_lines],
    }


def outcomes_part(model: Model, metrics: FitMetrics | None = None) -> Document:
    """Nothing for a lone outcome, whose family and figures stand at the top."""
    outcomes = {outcome.name: {"family": outcome.family.name} for outcome in model.outcomes}
    each = zip(outcomes.values(), metrics.by_outcome if metrics else (), model.by_outcome, strict=False)
    for part, own, margin in each:
        part |= _fit_figures(own, margin)
    return {"outcomes": outcomes} if len(outcomes) > 1 else {}


def rows_part(
    dataset: Dataset, model: Model, dropped: Mapping[str, int], imputed: Mapping[str, int], fits: int
) -> Document:
    return {
        "read": dataset.rows_read,
        "used": len(model.population or model.table),
        "filtered_out": dataset.rows_filtered_out,
        "filter": [" ".join(each.text.split()) for each in dataset.spec.filters],
        "missing": dict(dropped),
        "imputed": dict(imputed),
        "imputations": fits if fits > 1 else 0,
    }


def answers_part(answers: Sequence[Answer], report: Report, every_digit: bool = False) -> Document:
    asked, questions = {}, {}
    for answer in answers:
        question = answer.question
        asked[question.name.text] = {
            "ask": question.ask.text,
            "title": question.title,
            "kind": answer.kind,
            "lead": question.lead,
            "estimate": answer.estimate,
            "null": answer.null,
            "over_grid": answer.over_grid,
            "format": question.format,
            "interval": answer.summary.interval,
            "interval_kind": report.kind,
            "quantiles": [repr(level) for level in question.quantiles],
        }
        cells = zip(_identities(answer), _answer_cells(answer, every_digit), strict=True)
        questions[question.name.text] = [identity | cell for identity, cell in cells]
    return {"asked": asked, "questions": questions}


def _answer_cells(answer: Answer, every_digit: bool) -> list[Document]:
    """A Bayes factor has a `value`, its `mcse` and any `bound`, in place of a distribution's figures."""
    if answer.bayes_factors:
        cells = [asdict(each) for each in answer.bayes_factors]
        for cell in () if every_digit else cells:
            cell |= {"value": float(f"{cell['value']:.4g}"), "mcse": float(f"{cell['mcse']:.2g}")}
        return cells
    assert answer.errors
    return _cells(answer.summary, answer.errors, {}, every_digit)


def _identities(answer: Answer) -> list[Document]:
    labels = {name: _plain(value) for name, value in answer.labels.items()}
    return [
        {"row": row + 1, "labels": {name: cells[row] for name, cells in labels.items()}, "category": category}
        for row in range(answer.rows)
        for category in answer.categories or (None,)
    ]


def problems_of(fits: Sequence[Fitted]) -> list[Document]:
    return [
        {**asdict(problem), "imputation": number if len(fits) > 1 else None}
        for number, fit in enumerate(fits, 1)
        for problem in fit.problems
    ]


def _plain(value: Value) -> list[Any]:
    return value.numbers.tolist() if value.kind == "number" else value.texts()


def _cells(
    summary: Summary, errors: Errors, more: Mapping[str, Floats], every_digit: bool = False
) -> list[Document]:
    arrays = {name: getattr(summary, name) for name in FIGURES}
    arrays |= {**more, "mcse_mean": errors.mean, "mcse_sd": errors.sd}
    quantiles = list(summary.quantiles.values())
    if not every_digit:
        median, lower, upper, *quantiles = rounded(summary.all_quantiles, errors.quantiles)
        mad_sd = rounded(summary.mad_sd, errors.quantiles[0])
        arrays.update(median=median, mad_sd=mad_sd, lower=lower, upper=upper)
        arrays |= _moments(summary.mean, summary.sd, errors.mean, errors.sd)
    levels = [repr(float(level)) for level in summary.quantiles]
    rows = np.column_stack([*arrays.values(), *quantiles]).tolist()
    return [
        dict(zip(arrays, row, strict=False), quantiles=dict(zip(levels, row[len(arrays) :], strict=True)))
        | ({"withheld": HEAVY_TAILS} if is_heavy else {})
        for row, is_heavy in zip(rows, summary.heavy_tails.tolist(), strict=True)
    ]


def _moments(mean: Floats, sd: Floats, of_mean: Floats, of_sd: Floats) -> dict[str, Floats]:
    return {
        "mean": rounded(mean, of_mean),
        "sd": rounded(sd, np.where(np.isnan(of_sd), of_mean, of_sd)),
        "mcse_mean": rounded(of_mean, least_digits=2),
        "mcse_sd": rounded(of_sd, least_digits=2),
    }


def _effects(sums: Checksums) -> Document:
    moments = _moments(sums.mean, sums.sd, sums.mcse_mean, sums.mcse_sd)
    figures = {figure: values.tolist() for figure, values in moments.items()}
    return {"kind": sums.kind, "count": sums.count, "names": sums.hash_of_names, "checksums": figures}


def _check(check: Check) -> Document:
    return {
        "name": check.name,
        "about": check.about,
        "passed": check.passed,
        "outcome": check.outcome or None,
        "finding": check.finding,
        "try": check.line,
        "figures": {
            name: x if isinstance(x, int) else float(f"{x:.3g}") for name, x in check.figures.items()
        },
    }


def _to_places(part: Document, places: int) -> Document:
    return {key: round(value, places) if isinstance(value, float) else value for key, value in part.items()}


def _metrics_part(metrics: FitMetrics, model: Model) -> Document:
    loo = _to_places(asdict(metrics.loo), 2)
    return {"loo": loo | {"pareto_k": _to_places(loo["pareto_k"], 2)}, **_fit_figures(metrics, model)}


def _fit_figures(metrics: FitMetrics, model: Model) -> Document:
    def short(figure: float | None) -> float | None:
        return figure and float(f"{figure:.4g}")

    r_squared = metrics.r_squared
    return {
        "rmse": short(metrics.rmse),
        "outcome_sd": short(metrics.outcome_sd),
        "r_squared": r_squared and {name: short(getattr(r_squared, name).item()) for name in FIGURES},
        **({} if model.independent else {"regression_alone": True}),
    }


def _diagnostics(results: Results) -> Document:
    fits, convergence = results.fits, results.convergence
    depths = [(fit.posterior.sampler, limit) for fit in fits if (limit := fit.attempts[-1].max_treedepth)]
    return {
        "method": " and ".join(dict.fromkeys(fit.attempts[-1].method for fit in fits)),
        "divergences": sum(int(fit.posterior.diverged.sum()) for fit in fits),
        "max_treedepth_hits": sum(int((sampler["treedepth__"] >= limit).sum()) for sampler, limit in depths),
        "max_rhat": float(np.fmax.reduce(convergence.rhat).round(3)),
        "min_ess_bulk": float(np.fmin.reduce(convergence.ess_bulk).round()),
        "min_ess_tail": float(np.fmin.reduce(convergence.ess_tail).round()),
        "chains": sum(fit.posterior.chains for fit in fits),
        "draws": sum(fit.posterior.draws for fit in fits),
        "attempts": [asdict(attempt) for attempt in max((fit.attempts for fit in fits), key=len)],
        "problems": problems_of(fits),
    }
