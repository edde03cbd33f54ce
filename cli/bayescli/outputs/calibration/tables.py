"""The CSV tables of a calibration."""

import numpy as np

from bayescli.analysis.calibration.records import Calibration
from bayescli.outputs.csv_table import csv_bytes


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
    figures = [
        (name, np.concatenate([getattr(each, name) for each in recoveries]))
        for name in ("truth", "median", "rank")
    ]
    return csv_bytes(
        [
            ("quantity", [each.name for each in recoveries for _ in range(trials)]),
            ("simulation", np.tile(np.arange(trials) + 1, len(recoveries))),
            *figures,
        ]
    )
