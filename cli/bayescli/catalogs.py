"""Finding the modules of a catalog: a package in which a new file is all that a new kind needs."""

import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache
from typing import Any


@cache
def module_names(package: str) -> tuple[str, ...]:
    """In alphabetical order. None of them is imported."""
    return tuple(
        sorted(each.name for each in pkgutil.iter_modules(importlib.import_module(package).__path__))
    )


def registered(package: str, name: str) -> Iterator[Any]:
    """The value of `name` in each module that sets it. A module is imported only when its turn comes."""
    modules = (importlib.import_module(f"{package}.{own}") for own in module_names(package))
    return (getattr(module, name) for module in modules if hasattr(module, name))
