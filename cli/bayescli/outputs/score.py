"""A fit's scores on held-out rows, for the terminal, JSON and CSV."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from bayescli.analysis.scoring.records import Measures, Score
from bayescli.errors import counted
from bayescli.outputs.csv_table import CsvColumn
from bayescli.outputs.numbers import percentage, significant
from bayescli.outputs.tables import row_columns
from bayescli.outputs.text import aligned, section, sections
from bayescli.parameters.namespace import Namespace

MEASURES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "coverage": "coverage",
    "auc": "AUC",
    "brier": "Brier",
    "accuracy": "accuracy",
}
UNRELIABLE = "Sampling failed its checks, so these scores cannot be relied on."


def measure_cells(measures: Sequence[Measures], interval: float) -> list[list[str]]:
    """The headings, and then a row for each. A measure that none has is left out."""
    names = [name for name in MEASURES if any(getattr(each, name) is not None for each in measures)]
    headings = [f"{percentage(interval)} " * (name == "coverage") + MEASURES[name] for name in names]

    def cell(name: str, value: float | None) -> str:
        return significant(value, style="percent" if name in ("coverage", "accuracy") else None)

    return [headings, *([cell(name, getattr(each, name)) for name in names] for each in measures)]


def score_summary(score: Score) -> str:
    rows, cases = counted(len(score.rows), "row"), score.scores.weights.sum()
    elpd = f"elpd {score.elpd:z,.1f}" + f" (se {score.se:,.1f})" * bool(np.isfinite(score.se))
    lines = [UNRELIABLE] * bool(score.problems)
    lines.append(
        f"There is no elpd, because {score.withheld}."
        if score.withheld
        else f"{elpd}, or {significant(score.elpd / cases)} a row. Higher is better."
    )
    names = ["outcome", *(each.subject for each in score.measures)]
    cells = measure_cells(score.measures, score.interval)
    table = aligned([[name, *row] for name, row in zip(names, cells, strict=True)])
    return sections(
        section(f"{score.spec.name} on {rows} of {score.file}", lines),
        section("Measures", [*table, *_shortfalls(score)] if cells[0] else []),
        section("Notes", score.notes),
    )


def _shortfalls(score: Score) -> list[str]:
    lines = []
    for each in (each for each in score.measures if each.outcome in score.shortfalls):
        share = significant(each.coverage, style="percent")
        lines.append(
            f"The {percentage(score.interval)} intervals of {each.outcome} hold only {share} of these rows."
        )
        lines.append(
            "That is fewer than chance explains: the model is too sure of its predictions here."
            if score.shortfalls[each.outcome]
            else "That would be beyond chance for independent rows, but the misses come in a few clusters. "
            "Find them in pointwise.csv: the model may lack what happened there."
        )
    return lines


def score_document(score: Score) -> dict[str, Any]:
    outcomes = {each.outcome: asdict(each) for each in score.measures}
    return {
        "model": score.spec.name,
        "file": score.file,
        "rows": dict(score.counts),
        "sampling_passed": not score.problems,
        "elpd": score.elpd,
        "se": score.se,
        "withheld": score.withheld,
        "interval": score.interval,
        "outcomes": {name: {x: own[x] for x in (*MEASURES, "calibration")} for name, own in outcomes.items()},
        "notes": list(score.notes),
    }


def total_columns(score: Score) -> list[tuple[str, CsvColumn]]:
    """A line for each outcome. The elpd is of them all together, and a measure that none has is left out."""
    count = len(score.measures)
    totals = {"rows": len(score.rows), "elpd": score.elpd, "se": score.se}
    measures = {name: np.array([getattr(each, name) for each in score.measures], float) for name in MEASURES}
    return [
        ("outcome", [each.outcome for each in score.measures]),
        *((name, np.full(count, figure)) for name, figure in totals.items()),
        *((name, own) for name, own in measures.items() if not np.isnan(own).all()),
    ]


def pointwise_columns(score: Score) -> list[tuple[str, CsvColumn]]:
    scores = score.scores
    columns = [*row_columns(score.rows, score.stacked), ("elpd", scores.weights * scores.elpd)]
    for number, (name, outcome) in enumerate(score.outcomes.items()):
        named = Namespace(name * (len(score.outcomes) > 1)).qualified
        columns.append((named("outcome"), outcome))
        figures = {"expected": scores.mean, "residual": scores.error, "covered": scores.covered}
        figures |= {"correct": scores.correct}
        columns += [(named(x), own[number]) for x, own in figures.items() if not np.isnan(own[number]).all()]
    return columns
