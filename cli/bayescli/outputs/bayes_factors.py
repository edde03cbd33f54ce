"""Bayes factors in words and tables, for the terminal, the report and a CSV file."""

import math
from collections.abc import Sequence

import numpy as np

from bayescli.analysis.marginal_likelihood.records import Evidence
from bayescli.outputs.csv_table import csv_bytes
from bayescli.outputs.text import aligned, section

HEADING = "Bayes factors"
LEGEND = (
    "The marginal likelihood is the probability of the data under a model and its priors, and error is the "
    "Monte Carlo error of its logarithm. Each Bayes factor is against the first model. The probabilities "
    "take the models as equally likely beforehand, and one of them as true."
)
_CAUTION = "A Bayes factor follows the priors' widths, however many rows there are. Try other plausible ones."
# Kass and Raftery's (1995) grades, each with the least Bayes factor that earns it.
_GRADES = ((150, "very strong"), (20, "strong"), (3, "positive"))
_MOST_POWERS = 5


def evidence_section(evidence: Sequence[Evidence]) -> list[str]:
    if not evidence:
        return []
    return section(HEADING, [*aligned(evidence_cells(evidence)), *withheld(evidence), *findings(evidence)])


def evidence_cells(evidence: Sequence[Evidence]) -> list[list[str]]:
    """The headings, and then a row for each model."""
    rows = [["model", "log marginal likelihood", "error", "Bayes factor", "probability"]]
    for each in evidence:
        own = each.marginal
        figures = [f"{own.log:z,.2f}", f"{max(own.error, 0.001):.3f}"]
        cells = ["withheld", "-", "-"] if own.withheld else [*figures, factor_text(each.log_factor)]
        rows.append([each.name, *cells, _probability(each.probability)])
    return rows


def withheld(evidence: Sequence[Evidence]) -> list[str]:
    return [
        f"{each.name} has no figure. {each.marginal.withheld}" for each in evidence if each.marginal.withheld
    ]


def findings(evidence: Sequence[Evidence]) -> list[str]:
    best, *others = evidence
    lines = []
    for other in (other for other in others if not other.marginal.withheld):
        grade = next((word for least, word in _GRADES if -other.log_factor >= math.log(least)), None)
        lines.append(
            f"The data are {factor_text(-other.log_factor)} times as probable under {best.name} as under "
            f"{other.name} (Monte Carlo error {max(other.factor_error, 0.001):.1%}): "
            + (f"{grade} evidence for {best.name}." if grade else "too little to choose between them.")
        )
    return lines + [_CAUTION] * bool(lines)


def factor_text(log: float) -> str:
    """To three digits, even where the factor itself is more than a number can hold."""
    if abs(power := log / math.log(10)) < _MOST_POWERS:
        return f"{float(f'{10**power:.3g}'):,.12g}" if power >= 0 else f"{10**power:.3g}"
    digits, _, carried = f"{10 ** (power % 1):.1e}".partition("e")
    return f"{digits}e{math.floor(power) + int(carried):+03d}"


def _probability(share: float) -> str:
    return (
        "-"
        if math.isnan(share)
        else "<0.001"
        if share < 0.001
        else ">0.999"
        if share > 0.999
        else f"{share:.3f}"
    )


def bayes_factors_csv(evidence: Sequence[Evidence]) -> bytes:
    log_factors = np.array([each.log_factor for each in evidence])
    return csv_bytes(
        [
            ("model", [each.name for each in evidence]),
            ("log_marginal_likelihood", np.array([each.marginal.log for each in evidence])),
            ("mcse", np.array([each.marginal.error for each in evidence])),
            ("log_bayes_factor", log_factors),
            ("mcse_log_bayes_factor", np.array([each.factor_error for each in evidence])),
            ("bayes_factor", np.exp(log_factors)),
            ("probability", np.array([each.probability for each in evidence])),
            ("withheld", [each.marginal.withheld for each in evidence]),
        ]
    )
