"""Ordinal models with effects for each threshold, a discrimination or items; and proportional hazards."""

import numpy as np

ITEMS = "answer | thres(gr = item)"
TIMES = "time | cens(censored, later) + trunc(lb = entry) + weights(w)"

MODELS = {
    "specific effects by item": ([f"{ITEMS} ~ cs(x)", "disc ~ z"], "acat"),
    "continuation by item": (f"{ITEMS} ~ z + cs(x)", "cratio(cloglog)"),
    "graded response": ([f"{ITEMS} ~ (1 | pupil)", "disc ~ (1 | item)"], "cumulative"),
    "frailty": (f"{TIMES} ~ x + (1 | school)", "cox"),
    "ratings and times": (
        None,
        None,
        {"sbhaz": "dirichlet(2)"},
        {
            "outcomes": [
                {"formula": [f"{ITEMS} ~ x", "disc ~ z"], "family": "cumulative(probit)"},
                {"formula": "grade ~ cs(x)", "family": "cratio"},
                {"formula": "time ~ x", "family": "cox"},
            ]
        },
    ),
}


def columns(study):
    time, item = np.exp(study["y"] / 2), study["item"]
    return {
        "answer": np.clip(study["grade"], 1 + (item == 1), 4 - (item == 2)),
        "time": time,
        "censored": np.resize([0, 0, 1, 0, 2, 0, -1], len(time)),
        "later": 1.5 * time,
        "entry": time * np.resize([0, 0.5, 0.2], len(time)),
    }
