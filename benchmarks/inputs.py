"""Simulated tables for the benchmarks. Every row is distinct, so merging equal rows never helps."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import rdata

WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "csv.gz": lambda table, path: table.to_csv(path, index=False),
    "tsv": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "parquet": lambda table, path: table.to_parquet(path),
    "feather": lambda table, path: table.to_feather(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "dta": lambda table, path: table.to_stata(path, write_index=False),
    "sav": lambda table, path: pyreadstat.write_sav(table, path),
    "xpt": lambda table, path: pyreadstat.write_xport(table, path),
    "rds": lambda table, path: rdata.write_rds(path, table.astype({"arm": "category"})),
    "rda": lambda table, path: rdata.write_rda(path, {"study": table.astype({"arm": "category"})}),
}


def study(rows: int, seed: int, sites: int | None = None) -> pd.DataFrame:
    """Predictors, grouping factors that grow with the rows, and an outcome of every kind."""
    rng = np.random.default_rng(seed)
    x, z, arm = rng.normal(size=rows), rng.normal(size=rows), rng.integers(3, size=rows)
    groups = sites or 2 * math.isqrt(rows)
    site, item = rng.integers(groups, size=rows), rng.integers(max(1, groups // 4), size=rows)
    signal = 0.5 * x - 0.3 * z + 0.2 * arm
    effects = rng.normal(0, 0.5, (4, groups))
    grouped = (
        signal + effects[0, site] + 0.5 * effects[1, site] * x + effects[2, item] + effects[3, site // 4]
    )
    chance, kept = 1 / (1 + np.exp(-signal)), rng.random(rows) > 0.25
    outcomes = {
        "y": signal + rng.standard_t(8, rows),
        "yg": grouped + rng.normal(size=rows),
        "curve": 3 * np.exp(-0.4 * x) + rng.normal(size=rows),
        "won": 1 * (rng.random(rows) < chance),
        "wong": 1 * (rng.logistic(size=rows) < grouped),
        "hits": rng.binomial(12, rng.beta(6 * chance, 6 * (1 - chance))),
        "count": rng.poisson(rng.gamma(3, np.exp(1 + signal) / 3)),
        "time": 0.3 + np.exp(signal + rng.normal(0, 0.5, rows)),
        "share": np.clip(rng.beta(8 * chance, 8 * (1 - chance)), 1e-6, 1 - 1e-6),
        "grade": 1 + np.searchsorted([-1.5, -0.5, 0.5, 1.5], signal + rng.logistic(size=rows)),
    }
    outcomes |= {f"{name}0": outcomes[name] * kept for name in ("hits", "count", "time", "share")}
    outcomes["share01"] = np.where(rng.random(rows) < 0.1, 1, outcomes["share0"])
    predictors = {"x": x, "z": z, "arm": np.array(list("abc"))[arm], "dose": rng.integers(5, size=rows)}
    others = {"site": site, "region": site // 4, "item": item, "n": 12, "w": rng.uniform(0.5, 1.5, rows)}
    others |= {"cut": 1 * ~kept, "gappy": np.where(kept, z, np.nan)}
    return pd.DataFrame(predictors | others | outcomes).round(6)


def write_study(folder: Path, rows: int, seed: int, formats: set[str]) -> None:
    table = study(rows, seed)
    for ending in formats:
        WRITERS[ending](table, folder / f"study.{ending}")
