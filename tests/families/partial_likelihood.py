"""Cox's partial likelihood with Efron's rule for ties, and survival data that strain a baseline hazard."""

import numpy as np
from scipy import optimize

EFFECTS = np.array([1.0, -0.7])


def partial_fit(columns):
    """The estimates of x and z, and their standard errors."""
    x, time, entry = np.column_stack([columns["x"], columns["z"]]), columns["time"], columns["entry"]
    events = np.flatnonzero(columns["censored"] == 0)
    at = time[events, None]
    tied = (time == at) & (columns["censored"] == 0)
    earlier = (tied & (np.arange(len(time)) < events[:, None])).sum(axis=1) / tied.sum(axis=1)
    at_risk = 1.0 * ((entry < at) & (time >= at)) - earlier[:, None] * tied

    def score(b):
        risk = np.exp(x @ b)
        return (x[events] - at_risk @ (x * risk[:, None]) / (at_risk @ risk)[:, None]).sum(axis=0)

    b = optimize.fsolve(score, np.zeros(2))
    return b, np.sqrt(np.diag(np.linalg.inv(-optimize.approx_fprime(b, score, 1e-6))))


def survival_data(kind, rows, rng, effects=EFFECTS):
    x, z = rng.normal(size=rows), rng.integers(2, size=rows)
    risk = np.exp(effects[0] * x + effects[1] * z)
    cumulative = rng.standard_exponential(rows) / risk
    time, stop, entry = cumulative, 4 * rng.standard_exponential(rows), np.zeros(rows)
    if kind == "two spikes":
        time = np.interp(cumulative, [0, 0.05, 0.6, 0.65, 3, 1e4], [0, 10, 10.2, 50, 50.5, 1e5])
        stop = rng.uniform(0, 400, rows)
    elif kind == "eight orders of magnitude":
        time, stop = cumulative**5, np.full(rows, np.inf)
    elif kind == "mostly censored":
        stop = rng.uniform(0.05, 0.2, rows)
    elif kind == "cured":
        time, stop = np.where(cumulative < 0.7, cumulative, np.inf), rng.uniform(5, 30, rows)
    elif kind == "five distinct times":
        time, stop = np.ceil(2 * cumulative), np.full(rows, 5.0)
    elif kind == "heavy ties":
        time, stop = np.ceil(4 * cumulative), np.ceil(8 * stop)
    elif kind == "late entry":
        entry = rng.uniform(0, 1, rows)
        time, stop, entry = (60 + 10 * (entry + each) for each in (cumulative, stop, 0))
    return {"x": x, "z": z, "time": np.minimum(time, stop), "censored": 1 * (time > stop), "entry": entry}
