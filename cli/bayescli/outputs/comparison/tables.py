"""The CSV tables of a comparison."""

import numpy as np

from bayescli.analysis.comparison.records import Comparison
from bayescli.outputs.csv_table import CsvColumn, csv_bytes


def loo_compare_csv(comparison: Comparison) -> bytes:
    standings, candidates = comparison.standings, [each.candidate for each in comparison.standings]

    def figure(name: str) -> tuple[str, np.ndarray]:
        return name, np.array([getattr(each, name) for each in standings])

    return csv_bytes(
        [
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
            ("decisive_row", [str(each.decisive.row) if each.decisive else None for each in standings]),
        ]
    )


def pointwise_csv(comparison: Comparison) -> bytes:
    columns: list[tuple[str, CsvColumn]] = [("row", comparison.rows), ("outcome", comparison.outcome)]
    for each in comparison.standings:
        columns += [
            (f"elpd[{each.name}]", comparison.weights * each.candidate.elpd),
            (f"pareto_k[{each.name}]", each.candidate.pareto_k),
        ]
    return csv_bytes(columns)
