"""results.json. The terminal summary is made from it too, so an unchanged fit needs no draws."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from bayescli.analysis.loo.metrics import loo_totals
from bayescli.analysis.monte_carlo import (
    Batching,
    Errors,
    answer_errors,
    monte_carlo_errors,
    parameter_errors,
)
from bayescli.analysis.precision import least_quantile_errors, rounded
from bayescli.analysis.results import FIGURES, Answer, FitMetrics, Results, Summary
from bayescli.analysis.verification.checksums import checksums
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
    draws = sum(fit.posterior.draws for fit in fits)
    blocks = [block for block in model.layout.values() for _ in block.names]
    diagnostics = {name: getattr(results.convergence, name).round(n) for name, n in _DECIMALS.items()}
    cells = _cells(results.parameters, parameter_errors(fits), draws, diagnostics)
    parameters = {
        name: {"kind": block.kind, **cell}
        for name, block, cell in zip(results.names, blocks, cells, strict=True)
        if single_effects or block.main
    }
    return {
        "format": FORMAT,
        **model_part(results.spec, model),
        "rows": rows_part(results.dataset, model, results.dropped, results.imputed, len(fits)),
        "notes": list(results.notes),
        "equation": equation_lines(model, parameters),
        "interval": {"probability": report.interval, "kind": report.kind},
        "parameters": parameters,
        "effects": _effects(fits),
        **answers_part(results.answers, fits, report),
        **(_metrics_part(results.metrics) if results.metrics else {"loo": None}),
        "diagnostics": _diagnostics(results),
        "sensitivity": [_to_places(asdict(each), 3) for each in results.sensitivity],
        "record": dict(record),
    }


def upgraded(recorded: Document) -> Document:
    """A record of any format, in today's shape. Format 1 keeps its single effects, in place of checksums."""
    return {"effects": {}, **recorded} if recorded["format"] == 1 else recorded


def model_part(spec: Spec, model: Model) -> Document:
    return {
        "title": spec.title,
        "formula": [formula.text for formula in spec.formulas],
        "family": model.outcome.family.name,
        "prior_only": model.prior_only,
        "priors": [asdict(line) for line in model.prior_lines],
    }


def rows_part(
    dataset: Dataset, model: Model, dropped: Mapping[str, int], imputed: Mapping[str, int], fits: int
) -> Document:
    return {
        "read": dataset.rows_read,
        "used": len(model.population or model.table),
        "filtered_out": dataset.rows_filtered_out,
        "missing": dict(dropped),
        "imputed": dict(imputed),
        "imputations": fits if fits > 1 else 0,
    }


def answers_part(
    answers: Sequence[Answer], fits: Sequence[Fitted], report: Report, every_digit: bool = False
) -> Document:
    asked, questions = {}, {}
    draws = None if every_digit else sum(fit.posterior.draws for fit in fits)
    for answer in answers:
        question, errors = answer.question, answer_errors(answer, fits)
        asked[question.name.text] = {
            "ask": question.ask.text,
            "title": question.title,
            "kind": answer.kind,
            "over_grid": answer.over_grid,
            "format": question.format,
            "interval": answer.summary.interval,
            "interval_kind": report.kind,
            "quantiles": [repr(level) for level in question.quantiles],
        }
        cells = zip(answer_identities(answer), _cells(answer.summary, errors, draws, {}), strict=True)
        questions[question.name.text] = [identity | cell for identity, cell in cells]
    return {"asked": asked, "questions": questions}


def answer_identities(answer: Answer) -> list[Document]:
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


def _cells(summary: Summary, errors: Errors, draws: int | None, more: Mapping[str, Floats]) -> list[Document]:
    """Rounded to what so many `draws` support, if that is given."""
    heavy = summary.heavy_tails
    errors = replace(errors, mean=np.where(heavy, np.nan, errors.mean), sd=np.where(heavy, np.nan, errors.sd))
    arrays = {name: getattr(summary, name) for name in FIGURES}
    arrays |= {**more, "mcse_mean": errors.mean, "mcse_sd": errors.sd}
    quantiles = list(summary.quantiles.values())
    if draws:
        shares = np.array([0.5, (1 - summary.interval) / 2, (1 + summary.interval) / 2, *summary.quantiles])
        values = np.array([summary.median, summary.lower, summary.upper, *quantiles])
        least = least_quantile_errors(values, shares, draws)
        arrays["median"], arrays["lower"], arrays["upper"], *quantiles = rounded(values, least)
        arrays |= {"mad_sd": rounded(summary.mad_sd, least[0]), **_moments(summary.mean, summary.sd, errors)}
    levels = [repr(float(level)) for level in summary.quantiles]
    rows = np.column_stack([*arrays.values(), *quantiles]).tolist()
    return [
        dict(zip(arrays, row, strict=False), quantiles=dict(zip(levels, row[len(arrays) :], strict=True)))
        | ({"withheld": HEAVY_TAILS} if is_heavy else {})
        for row, is_heavy in zip(rows, heavy.tolist(), strict=True)
    ]


def _moments(mean: Floats, sd: Floats, errors: Errors) -> dict[str, Floats]:
    return {
        "mean": rounded(mean, errors.mean),
        "sd": rounded(sd, np.where(np.isnan(errors.sd), errors.mean, errors.sd)),
        "mcse_mean": rounded(errors.mean, least_digits=2),
        "mcse_sd": rounded(errors.sd, least_digits=2),
    }


def _effects(fits: Sequence[Fitted]) -> Document:
    found = {}
    for each in checksums(fits):
        errors = monte_carlo_errors(each.draws, Batching(len(fits)))
        sums = _moments(each.draws.mean(axis=1), each.draws.std(axis=1, ddof=1), errors)
        found[each.name] = {"kind": each.kind, "count": each.count, "names": each.hash_of_names}
        found[each.name]["checksums"] = {figure: values.tolist() for figure, values in sums.items()}
    return found


def _to_places(part: Document, places: int) -> Document:
    return {key: round(value, places) if isinstance(value, float) else value for key, value in part.items()}


def _metrics_part(metrics: FitMetrics) -> Document:
    def short(figure: float | None) -> float | None:
        return figure and float(f"{figure:.4g}")

    r_squared, loo = metrics.r_squared, _to_places(asdict(loo_totals(metrics.scores)), 2)
    return {
        "loo": loo | {"pareto_k": _to_places(loo["pareto_k"], 2)},
        "rmse": short(metrics.rmse),
        "outcome_sd": short(metrics.outcome_sd),
        "r_squared": r_squared and {name: short(getattr(r_squared, name).item()) for name in FIGURES},
    }


def _diagnostics(results: Results) -> Document:
    fits, convergence = results.fits, results.convergence
    samplers = [(fit.posterior.sampler, fit.attempts[-1]) for fit in fits]
    worst = {
        "max_rhat": float(np.fmax.reduce(convergence.rhat).round(3)),
        "min_ess_bulk": float(np.fmin.reduce(convergence.ess_bulk).round()),
        "min_ess_tail": float(np.fmin.reduce(convergence.ess_tail).round()),
    }
    return {
        "divergences": sum(int(sampler["divergent__"].sum()) for sampler, _ in samplers),
        "max_treedepth_hits": sum(int((s["treedepth__"] >= a.max_treedepth).sum()) for s, a in samplers),
        **worst,
        "chains": sum(fit.posterior.chains for fit in fits),
        "draws": sum(fit.posterior.draws for fit in fits),
        "attempts": [asdict(attempt) for attempt in max((fit.attempts for fit in fits), key=len)],
        "problems": problems_of(fits),
    }
