"""How a row's outcomes hang together. A module here may set JOINT."""

import importlib
import pkgutil

from bayescli.model.joint.base import JointLikelihood


def joint_classes() -> list[type[JointLikelihood]]:
    """Independence is what is left when no other applies, so comes last."""
    modules = (importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return [*(module.JOINT for module in modules if hasattr(module, "JOINT")), JointLikelihood]
