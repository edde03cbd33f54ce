"""A calibration for the terminal, and as CSV tables."""

import math

import numpy as np

from bayescli.analysis.calibration.records import FALSE_ALARMS, Calibration
from bayescli.errors import listing
from bayescli.outputs.csv_table import csv_bytes
from bayescli.outputs.numbers import percentage, significant
from bayescli.outputs.text import aligned, section, sections

_MOST_LINES = 40
_SIMULATED = ("truth", "median", "rank")


def calibration_summary(calibration: Calibration) -> str:
    return sections(
        section(heading(calibration), _table(calibration)),
        section("Verdict", _verdict(calibration)),
        section("Notes", calibration.notes),
    )


def heading(calibration: Calibration) -> str:
    return f"{calibration.spec.name}, fitted to {calibration.trials:,} data sets simulated from its priors"


def _table(calibration: Calibration) -> list[str]:
    rows = [["", "posteriors", "ranks' p", *(f"in {percentage(each)}" for each in calibration.intervals)]]
    shown = calibration.worst(_MOST_LINES)
    for each in shown:
        coverages = ["-" if math.isnan(share) else f"{share:.0%}" for share in each.coverage]
        rows.append([each.name, each.shape or "calibrated", significant(each.p_value, 2), *coverages])
    rows.append(
        ["by chance", "", "", *(f"{low:.0%} to {high:.0%}" for low, high in calibration.usual_coverage)]
    )
    rest = len(calibration.recoveries) - len(shown)
    return aligned(rows, labels=2) + [f"calibration.csv has the other {rest:,}."] * bool(rest)


def _verdict(calibration: Calibration) -> list[str]:
    rule = (
        f"A quantity fails if its p is under {significant(calibration.level, 2)}, "
        f"so at most {percentage(FALSE_ALARMS)} of calibrated models fail."
    )
    if not calibration.failures:
        return ["Passed: the truths rank among the posterior draws as they should.", rule]
    names = listing([each.name for each in calibration.failures], quote="")
    return [
        f"FAILED: the posteriors of {names} are not calibrated.",
        rule,
        "Try narrower priors, a higher sampling.adapt_delta or a simpler model, and calibrate again.",
    ]


def calibration_csv(calibration: Calibration) -> bytes:
    recoveries = calibration.recoveries
    coverages = np.array([each.coverage for each in recoveries]).T
    return csv_bytes(
        [
            ("quantity", [each.name for each in recoveries]),
            ("verdict", [each.shape or "calibrated" for each in recoveries]),
            ("p_value", np.array([each.p_value for each in recoveries])),
            ("fails_below", np.full(len(recoveries), calibration.level)),
            *zip((f"coverage_{interval:g}" for interval in calibration.intervals), coverages, strict=True),
            ("simulations", np.full(len(recoveries), calibration.trials)),
        ]
    )


def simulations_csv(calibration: Calibration) -> bytes:
    recoveries, trials = calibration.recoveries, calibration.trials
    figures = {x: np.concatenate([getattr(each, x) for each in recoveries]) for x in _SIMULATED}
    names = [each.name for each in recoveries for _ in range(trials)]
    numbers = np.tile(np.arange(trials) + 1, len(recoveries))
    return csv_bytes([("quantity", names), ("simulation", numbers), *figures.items()])
