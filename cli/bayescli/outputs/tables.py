"""The CSV tables of a fit."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np

from bayescli.analysis.results import FIGURES, Answer, FitMetrics, Results, Summary
from bayescli.dataset.table import cells_in_file
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Convergence
from bayescli.model.model import Model
from bayescli.outputs.csv_table import CsvColumn, csv_bytes
from bayescli.outputs.findings import HEAVY_TAILS
from bayescli.parameters.namespace import Namespace

_OF_BAYES_FACTORS = ("bayes_factor", "mcse", "bound")


def summary_csv(results: Results) -> bytes:
    model = results.fits[0].model
    return csv_bytes(summary_columns(model, results.names, results.parameters, results.convergence))


def summary_columns(
    model: Model, names: Sequence[str], summary: Summary, convergence: Convergence
) -> list[tuple[str, CsvColumn]]:
    interval = np.full(len(names), summary.interval)
    figures = {figure: getattr(summary, figure) for figure in FIGURES}
    columns = {"parameter": names, **figures, "interval": interval, **vars(convergence)}
    listed = _listed(model)
    columns |= {"withheld": _why_withheld(summary)}
    return [(name, _taken(column, listed)) for name, column in columns.items()]


def _listed(model: Model) -> np.ndarray:
    """Which parameters: all but the weights of a basis, which mean nothing without it."""
    return np.array([not block.is_basis for block in model.layout.values() for _ in block.names])


def _taken(column: Any, listed: np.ndarray) -> CsvColumn:
    return column[listed] if isinstance(column, np.ndarray) else list(compress(column, listed))


def questions_csv(answers: Sequence[Answer]) -> bytes:
    return csv_bytes(questions_columns(answers))


def questions_columns(answers: Sequence[Answer]) -> list[tuple[str, CsvColumn]]:
    """Our own columns keep their places, and after them comes one for each label."""
    summaries = [answer.summary for answer in answers]
    has_figures = _joined([np.full(len(each.summary.mean), not each.bayes_factors) for each in answers]) > 0
    figures = [
        (name, np.where(has_figures, _joined([getattr(summary, name) for summary in summaries]), np.nan))
        for name in FIGURES
    ]
    interval = _joined([np.full(len(summary.mean), summary.interval) for summary in summaries])
    identity = zip(("question", "row", "labels", "category"), _identities(answers), strict=True)
    withheld = [text for summary in summaries for text in _why_withheld(summary)]
    ours: list[tuple[str, CsvColumn]] = [*identity, *figures, ("interval", interval), ("withheld", withheld)]
    if factors := [each for answer in answers for each in answer.bayes_factors]:
        value, mcse = np.full((2, len(interval)), np.nan)
        value[~has_figures], mcse[~has_figures] = np.transpose([(each.value, each.mcse) for each in factors])
        bounds = (each.bound for each in factors)
        ours += zip(
            _OF_BAYES_FACTORS, (value, mcse, [None if x else next(bounds) for x in has_figures]), strict=True
        )
    return [*ours, *_label_columns(answers, [*(name for name, _ in ours), *_OF_BAYES_FACTORS])]


def _label_columns(answers: Sequence[Answer], ours: Sequence[str]) -> Iterator[tuple[str, CsvColumn]]:
    """A name that one of ours has, in any case, gets a prefix."""
    names, taken = dict.fromkeys(name for answer in answers for name in answer.labels), set(ours)
    for name in names:
        texts: list[str | None] = []
        for answer in answers:
            own = answer.labels[name].texts() if name in answer.labels else [None] * answer.rows
            texts += [text for text in own for _ in answer.categories or ("",)]
        heading = name
        while heading.casefold() in taken or (heading != name and heading in names):
            heading = f"label_{heading}"
        yield heading, texts


def quantiles_csv(results: Results) -> bytes:
    """A line for each quantile of each answer, and then of each parameter."""
    names, rows, labels, categories = _identities(results.answers)
    count = len(results.names)
    identities = {
        "kind": ["question"] * len(names) + ["parameter"] * count,
        "name": [*names, *results.names],
        "row": rows + [""] * count,
        "labels": labels + [""] * count,
        "category": categories + [""] * count,
    }
    summaries = [*(answer.summary for answer in results.answers), results.parameters]
    repeats = np.concatenate([np.full(len(each.mean), len(each.quantiles)) for each in summaries])
    columns: list[tuple[str, CsvColumn]] = [
        (name, np.repeat(np.array(texts, dtype=object), repeats).tolist())
        for name, texts in identities.items()
    ]
    levels = _joined([np.tile(list(each.quantiles), len(each.mean)) for each in summaries])
    values = _joined([np.array(list(each.quantiles.values())).T.ravel() for each in summaries])
    listed = np.repeat(np.append(np.ones(len(names), dtype=bool), _listed(results.fits[0].model)), repeats)
    columns += [("probability", levels), ("value", values)]
    return csv_bytes([(name, _taken(column, listed)) for name, column in columns])


def fitted_csv(model: Model, metrics: FitMetrics) -> bytes:
    return csv_bytes(fitted_columns(model, metrics))


def row_columns(source_rows: Indices, stacked: Sequence[str]) -> list[tuple[str, CsvColumn]]:
    """Where each row is in the file. After `longer`, that is a cell."""
    rows, places = cells_in_file(source_rows, stacked)
    if not stacked:
        return [("row", rows)]
    return [("row", rows), ("column", [stacked[place] for place in places.tolist()])]


def fitted_columns(model: Model, metrics: FitMetrics) -> list[tuple[str, CsvColumn]]:
    """A row's outcomes are scored together."""
    columns = row_columns(model.table.source_rows, model.table.stacked)
    for margin, own in zip(model.by_outcome, metrics.by_outcome or [metrics], strict=True):
        named = Namespace(margin.joint.label).qualified
        columns += [(named(name), getattr(own, name)) for name in ("outcome", "fitted", "residual")]
    return [*columns, ("elpd", metrics.elpd), ("pareto_k", metrics.scores.pareto_k)]


def _why_withheld(summary: Summary) -> list[str]:
    return [HEAVY_TAILS if is_heavy else "" for is_heavy in summary.heavy_tails.tolist()]


def _identities(answers: Sequence[Answer]) -> tuple[list[str], list[str], list[str], list[str]]:
    """Each quantity's question, row, labels and category."""
    names, rows, labels, categories = [], [], [], []
    for answer in answers:
        own = answer.categories or ("",)
        texts = [
            [f"{name}={text or 'NA'}" for text in value.texts()] for name, value in answer.labels.items()
        ]
        described = [", ".join(row) for row in zip(*texts, strict=True)] or [""] * answer.rows
        names += [answer.question.name.text] * answer.rows * len(own)
        rows += [str(row + 1) for row in range(answer.rows) for _ in own]
        labels += [text for text in described for _ in own]
        categories += list(own) * answer.rows
    return names, rows, labels, categories


def _joined(arrays: Sequence[np.ndarray]) -> Floats:
    return np.concatenate([np.empty(0), *arrays])
