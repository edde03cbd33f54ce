"""results.json. The terminal summary is made from it too, so an unchanged fit needs no draws."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from bayescli.analysis.loo_totals import loo_totals
from bayescli.analysis.monte_carlo import Errors
from bayescli.analysis.results import FIGURES, Agreement, Answer, Results, Summary
from bayescli.dataset.loading import Dataset
from bayescli.language.values import Floats, Value
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.priors.listing import prior_lines
from bayescli.outputs.equation import equation_lines
from bayescli.spec.records import Report, Spec

FORMAT = 1
Document = dict[str, Any]


def results_document(
    results: Results, of_parameters: Errors, of_answers: Sequence[Errors], record: Mapping[str, Any]
) -> Document:
    model, report = results.fits[0].model, results.spec.report
    kinds = model.kinds
    cells = _cells(results.parameters, of_parameters, vars(results.convergence))
    parameters = {n: {"kind": k, **cell} for n, k, cell in zip(results.names, kinds, cells, strict=True)}
    return {
        "format": FORMAT,
        **model_part(results.spec, model),
        "rows": rows_part(results.dataset, model, results.dropped, results.imputed, len(results.fits)),
        "notes": list(results.notes),
        "equation": equation_lines(model, parameters),
        "interval": {"probability": report.interval, "kind": report.kind},
        "parameters": parameters,
        **answers_part(results.answers, of_answers, report),
        **(_agreement_part(results.agreement) if results.agreement else {"loo": None}),
        "diagnostics": _diagnostics(results),
        "sensitivity": [asdict(leaning) for leaning in results.sensitivity],
        "record": dict(record),
    }


def model_part(spec: Spec, model: Model) -> Document:
    return {
        "title": spec.title,
        "formula": [formula.text for formula in spec.formulas],
        "family": model.outcome.family.name,
        "prior_only": model.prior_only,
        "priors": [asdict(line) for line in prior_lines(model)],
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


def answers_part(answers: Sequence[Answer], errors: Sequence[Errors], report: Report) -> Document:
    asked, questions = {}, {}
    for answer, error in zip(answers, errors, strict=True):
        question = answer.question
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
        cells = zip(answer_identities(answer), _cells(answer.summary, error, {}), strict=True)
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


def _cells(summary: Summary, errors: Errors, more: Mapping[str, Floats]) -> list[Document]:
    arrays = {**{name: getattr(summary, name) for name in FIGURES}, **more}
    arrays |= {"mcse_mean": errors.mean, "mcse_sd": errors.sd}
    levels = [repr(float(level)) for level in summary.quantiles]
    rows = np.column_stack([*arrays.values(), *summary.quantiles.values()]).tolist()
    return [
        dict(zip(arrays, row, strict=False), quantiles=dict(zip(levels, row[len(arrays) :], strict=True)))
        for row in rows
    ]


def _agreement_part(agreement: Agreement) -> Document:
    r_squared = agreement.r_squared
    return {
        "loo": asdict(loo_totals(agreement.scores)),
        "rmse": agreement.rmse,
        "outcome_sd": agreement.outcome_sd,
        "r_squared": r_squared and {name: getattr(r_squared, name).item() for name in FIGURES},
    }


def _diagnostics(results: Results) -> Document:
    fits, convergence = results.fits, results.convergence
    samplers = [(fit.posterior.sampler, fit.attempts[-1]) for fit in fits]
    return {
        "divergences": sum(int(sampler["divergent__"].sum()) for sampler, _ in samplers),
        "max_treedepth_hits": sum(int((s["treedepth__"] >= a.max_treedepth).sum()) for s, a in samplers),
        "max_rhat": float(np.fmax.reduce(convergence.rhat)),
        "min_ess_bulk": float(np.fmin.reduce(convergence.ess_bulk)),
        "min_ess_tail": float(np.fmin.reduce(convergence.ess_tail)),
        "chains": sum(fit.posterior.chains for fit in fits),
        "draws": sum(fit.posterior.draws for fit in fits),
        "attempts": [asdict(attempt) for attempt in max((fit.attempts for fit in fits), key=len)],
        "problems": problems_of(fits),
    }
