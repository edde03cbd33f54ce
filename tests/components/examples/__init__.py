"""A model for each component. Each module here sets MODELS, and may add `columns` to the study's.

An example is a formula, and then if need be its family, its priors, and other keys of the spec.
"""

import importlib
import pkgutil

import numpy as np

from families.outcomes import FAMILIES, TRIALS, some_outcomes, takes
from modelling import model_of, study

_MODULES = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
MODELS = {name: example for module in _MODULES for name, example in module.MODELS.items()}
MODELS |= {
    name: (f"own{' | trials(n)' * takes(name, 'trials')} ~ x", name)
    for name in FAMILIES
    if name not in MODELS
}


def columns_for(name):
    """`own` is an outcome that the example's family can have."""
    family, columns = ((*MODELS[name], "gaussian")[1] or "gaussian").partition("(")[0], study()
    if family in FAMILIES:
        columns |= {"own": np.resize(some_outcomes(family), 96), "n": np.full(96, TRIALS)}
    for module in (module for module in _MODULES if name in module.MODELS and hasattr(module, "columns")):
        columns |= module.columns(columns)
    return columns


def build(name):
    return model_of(columns_for(name), *MODELS[name])
