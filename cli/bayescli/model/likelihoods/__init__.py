"""How rows hang together, given the family's parameters in each. A module here may set LIKELIHOOD."""

import importlib
import pkgutil

from bayescli.model.likelihoods.base import Likelihood


def likelihood_classes() -> list[type[Likelihood]]:
    """One that merges rows assumes the least, so comes last."""
    modules = (importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return sorted(
        (m.LIKELIHOOD for m in modules if hasattr(m, "LIKELIHOOD")), key=lambda each: each.merges_rows
    )
