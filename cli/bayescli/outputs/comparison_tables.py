"""A comparison as the columns of its tables."""

import numpy as np

from bayescli.analysis.comparison.records import Comparison
from bayescli.outputs.csv_table import CsvColumn
from bayescli.outputs.score import MEASURES
from bayescli.outputs.tables import row_columns
from bayescli.parameters.namespace import Namespace


def standings_columns(comparison: Comparison) -> list[tuple[str, CsvColumn]]:
    standings, candidates = comparison.standings, [each.candidate for each in comparison.standings]

    def figure(name: str) -> tuple[str, np.ndarray]:
        return name, np.array([getattr(each, name) for each in standings])

    return [
        ("model", [each.name for each in standings]),
        *map(figure, ("elpd_diff", "se_diff", "elpd", "se", "p_loo")),
        ("looic", np.array([-2 * each.elpd for each in standings])),
        figure("weight"),
        ("rmse", np.array([each.rmse for each in candidates], dtype=float)),
        ("verdict", [each.verdict for each in standings]),
        ("cv", [str(comparison.method)] * len(standings)),
        ("rows", np.full(len(standings), comparison.row_count)),
        ("max_pareto_k", np.array([each.highest_k for each in candidates])),
        ("refitted_rows", np.array([each.refits for each in candidates])),
        (
            "decisive_row",
            [comparison.place_of(each.decisive.row) if each.decisive else None for each in standings],
        ),
        *_measure_columns(comparison),
    ]


def _measure_columns(comparison: Comparison) -> list[tuple[str, CsvColumn]]:
    """Those that any model has, but for a lone outcome's RMSE, which is always there."""
    columns: list[tuple[str, CsvColumn]] = []
    for number, outcome in enumerate(comparison.outcomes):
        found = [comparison.measures_of(each)[number : number + 1] for each in comparison.standings]
        for name in MEASURES:
            values = np.array([getattr(own, name) for each in found for own in each], dtype=float)
            if (heading := _named(comparison, outcome, name)) != "rmse" and not np.isnan(values).all():
                columns.append((heading, values))
    return columns


def _named(comparison: Comparison, outcome: str, name: str) -> str:
    return Namespace(outcome * (len(comparison.outcomes) > 1)).qualified(name)


def pointwise_columns(comparison: Comparison) -> list[tuple[str, CsvColumn]]:
    columns = row_columns(comparison.rows, comparison.stacked)
    for name, outcome in comparison.outcomes.items():
        columns.append((_named(comparison, name, "outcome"), outcome))
    if own := comparison.forecasts:
        columns += [
            ("time", own.times.take(own.scored)),
            ("origin", [own.origins[number] for number in own.origin]),
            ("steps_ahead", own.ahead),
        ]
    for each in comparison.standings:
        columns += [
            (f"elpd[{each.name}]", comparison.weights * each.candidate.elpd),
            (f"pareto_k[{each.name}]", each.candidate.pareto_k),
        ]
        if (scores := each.candidate.scores) and len(comparison.outcomes) == 1:
            figures = {"expected": scores.mean[0], "lower": scores.lower[0], "upper": scores.upper[0]}
            columns += [(f"{name}[{each.name}]", x) for name, x in figures.items() if not np.isnan(x).all()]
    return columns
