"""One file for each family, named as users name it. Each sets FAMILY to its class."""

import importlib

from bayescli.catalogs import module_names
from bayescli.families.base import Family


def family_names() -> list[str]:
    return list(module_names(__name__))


def family_class(name: str) -> type[Family]:
    """`name` must be one of family_names()."""
    return importlib.import_module(f"{__name__}.{name}").FAMILY
