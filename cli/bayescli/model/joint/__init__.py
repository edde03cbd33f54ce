"""How a row's outcomes hang together. A module here may set JOINT."""

from bayescli.catalogs import registered
from bayescli.model.joint.base import JointLikelihood


def joint_classes() -> list[type[JointLikelihood]]:
    """Independence is what is left when no other applies, so comes last."""
    return [*registered(__name__, "JOINT"), JointLikelihood]
