"""A package's public names, each imported when it is first used."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any


def lazy_names(
    package: str, homes: Mapping[str, Sequence[str]], groups: Sequence[str] = ()
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. `homes` lists each module's names, and `groups` are sub-packages."""
    modules = {name: module for module, names in homes.items() for name in names}

    def attribute(name: str) -> Any:
        if name in groups:
            return import_module(f"{package}.{name}")
        if name in modules:
            return getattr(import_module(f"{package}.{modules[name]}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return attribute, lambda: sorted([*modules, *groups])
