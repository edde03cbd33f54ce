"""Models with draws that are given or quickly sampled, and their checks."""

import numpy as np

from bayescli.analysis.checks.checking import check_model
from bayescli.fitting.sampling import fit_model
from bayescli.model.fitted import Fitted, Posterior
from modelling import prepared_of

QUICK = {"sampling": {"chains": 1, "draws": 1000}}


def at_point(model, **blocks):
    """A fit whose draws are all the model's start, but for these blocks."""
    point = model.start | {key: np.reshape(value, (-1, 1)).astype(float) for key, value in blocks.items()}
    draws = {key: np.repeat(block, 2, axis=1) for key, block in point.items()}
    return Fitted(model, Posterior(model.layout, draws, {}, {"lp__": np.zeros((1, 2))}), None, None, ())


def checks_of(prepared, fit=None):
    fit = fit or fit_model(*prepared.jobs[0], threads=1)
    return check_model(prepared.spec, prepared.dataset, prepared.matrices, fit)[0]


def failures(columns, formula, family="gaussian", **keys):
    checks = checks_of(prepared_of(columns, formula, family, keys=QUICK | keys))
    assert checks
    return {(check.name, check.about): check for check in checks if not check.passed}


def days(steps):
    return (np.datetime64("2024-01-01") + np.asarray(steps)).astype(str)
