"""Simulated data with gaps, imputed, and analysed by least squares and Rubin's rules."""

import json
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.special import expit, stdtrit

from bayescli.imputation.sweeps import Chain
from bayescli.spec.reader import read_spec
from bayescli.workflow.prepare import prepare
from modelling import prepared_of


def hidden(values, chance, rng):
    return np.where(rng.random(len(values)) < chance, np.nan, values)


def rising_with(y, steepness=1.5):
    """Chances of a gap that average a half."""
    return expit(steepness * (y - np.median(y)) / y.std())


def _prepared(columns, formula, family, priors=None, keys=None, **dataset):
    """Numbers go through a file, which is read many times faster than rows written out in a spec."""
    if any(np.asarray(values).dtype.kind not in "if" for values in columns.values()):
        return prepared_of(columns, formula, family, priors, keys, **dataset)
    rows = zip(*(np.asarray(values).tolist() for values in columns.values()), strict=True)
    lines = [",".join(columns), *(",".join(map(repr, row)).replace("nan", "NA") for row in rows)]
    spec = {"dataset": {"path": "data.csv", **dataset}, "formula": formula, "family": family, **(keys or {})}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data.csv").write_text("\n".join(lines))
        Path(folder, "model.yaml").write_text(json.dumps(spec | ({"priors": priors} if priors else {})))
        return prepare(read_spec(Path(folder, "model.yaml")))


def imputed(columns, formula, family="gaussian", count=10, using=(), short=True, **more):
    missing = {"impute": count} | ({"using": list(using)} if using else {})
    prepared = _prepared(columns, formula, family, missing=missing, **more)
    if short:
        # A chain that is worth just these few imputations: enough for all but a study of coverage.
        with patch("bayescli.imputation.chained._LEAST_EFFECTIVE", 4):
            assert prepared.models
    return prepared


def copies(*arguments, **named):
    """Each imputation's columns as plain arrays; labels are their codes."""
    prepared = imputed(*arguments, **named)
    tables = [model.population or model.table for model in prepared.models]
    assert not prepared.completion.problems
    return [{name: value.numbers for name, value in table.columns.items()} for table in tables]


def least_squares(outcome, *predictors):
    """The coefficients and then sigma, and their variances."""
    design = np.column_stack([np.ones(len(outcome)), *predictors])
    coefficients, (squares,), *_ = np.linalg.lstsq(design, outcome)
    freedom = len(design) - design.shape[1]
    variances = np.append(np.diag(np.linalg.inv(design.T @ design)), 0.5 / freedom) * squares / freedom
    return np.append(coefficients, np.sqrt(squares / freedom)), variances


def pooled(fits):
    """The estimate and the half-width of its 95% interval."""
    estimates, variances = map(np.array, zip(*fits, strict=True))
    between = (1 + 1 / len(fits)) * estimates.var(axis=0, ddof=1)
    total = variances.mean(axis=0) + between
    freedom = (len(fits) - 1) * (total / between) ** 2
    return estimates.mean(axis=0), stdtrit(freedom, 0.975) * np.sqrt(total)


def chain_of(columns, formula, family="gaussian", priors=None, keys=None):
    """The imputer after one sweep, and the model."""
    completion = prepared_of(columns, formula, family, priors, keys, missing="impute").completion
    chain = Chain(*completion.imputer, completion.stand_ins, np.random.default_rng(0))
    chain.sweep(retune=True)
    return chain, completion.imputer[1]


def outcomes(*formulas):
    """As arguments of `imputed` or `chain_of`. A pair is a formula and its family."""
    listed = [
        dict(zip(("formula", "family"), np.atleast_1d(each).tolist(), strict=False)) for each in formulas
    ]
    return {"formula": None, "family": None, "keys": {"outcomes": listed}}
