"""How rows hang together, given the family's parameters in each. A module here may set LIKELIHOOD."""

from bayescli.catalogs import registered
from bayescli.model.likelihoods.base import Likelihood


def likelihood_classes() -> list[type[Likelihood]]:
    """One that merges rows assumes the least, so comes last."""
    return sorted(registered(__name__, "LIKELIHOOD"), key=lambda each: each.merges_rows)
