"""Simulated tables for the benchmarks. Every row is distinct, so merging equal rows never helps."""

import math
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import rdata


def _write_database(table: pd.DataFrame, path: Path) -> None:
    with closing(sqlite3.connect(path)) as database:
        table.to_sql("study", database, index=False)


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
    "sqlite": _write_database,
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


def _with_structure(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Adds series, curves, measurement error, mixtures, items and compositions."""
    rng, rows = np.random.default_rng([seed, 1]), len(table)
    x, z, day = table.x.to_numpy(), table.z.to_numpy(), np.arange(rows)
    signal, noise = 0.5 * x - 0.3 * z, rng.normal(size=(6, rows))
    series = np.convolve(noise[0], 0.6 ** np.arange(30))[:rows]
    patient, field = day // 4, np.sin(table.site.to_numpy() / 3)
    parts = rng.gamma(4 * np.exp(np.outer(signal, [0, 1, -1])))
    parts /= parts.sum(axis=1, keepdims=True)
    scores = np.outer(x, rng.normal(0, 0.3, 50)) + rng.gumbel(size=(rows, 50))
    columns = {
        "day": day,
        "patient": patient,
        "visit": day % 4,
        "series": signal + series,
        "counts": rng.poisson(np.exp(1 + signal + series / 3)),
        "repeated": signal + noise[1, patient] + noise[2],
        "wave": np.sin(2 * x) + np.cos(x + z) + noise[3] / 2,
        "blurred": x + 0.3 * table.w * noise[4],
        "error": 0.3 * table.w,
        "peaks": signal + 4 * (rng.random(rows) < 0.4) + noise[5],
        "skewed": signal + np.abs(noise[4]) * 2 + noise[5] / 2,
        "delay": signal + rng.exponential(size=rows) + noise[5] / 2,
        "angle": rng.vonmises(2 * np.arctan(signal), 4),
        "cases": rng.poisson(np.exp(signal + field)),
        "neighbour": rng.permutation(table.site),
        "label": np.char.add("kind", scores.argmax(axis=1).astype(str)),
        **dict(zip(("sand", "silt", "clay"), parts.T, strict=True)),
        **dict(zip(("red", "green", "blue"), rng.multinomial(10, parts).T, strict=True)),
    }
    return table.assign(**columns)


def _write_matrices(folder: Path, sites: int) -> None:
    """The sites lie in a line."""
    places = np.arange(sites)
    pd.DataFrame({"first": places[:-1], "second": places[1:]}).to_csv(folder / "pairs.csv", index=False)
    pd.DataFrame(0.7 ** np.abs(places - places[:, None])).to_csv(folder / "kinship.csv", index_label="site")


def write_study(folder: Path, rows: int, seed: int, formats: set[str]) -> None:
    table = _with_structure(study(rows, seed), seed)
    _write_matrices(folder, table.site.max() + 1)
    for ending in formats:
        WRITERS[ending](table, folder / f"study.{ending}")
