"""One file for each family, named as users name it. Each sets FAMILY to its class."""

import importlib
import pkgutil

from bayescli.families.base import Family


def family_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def family_class(name: str) -> type[Family]:
    """`name` must be one of family_names()."""
    return importlib.import_module(f"{__name__}.{name}").FAMILY
