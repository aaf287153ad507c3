"""Finds learners, scenarios and modules by name: ours, an entry point's, or `module:name`.

A name may come from a data file, so finding one imports no module on the name's word. The module
must be imported already, or listed in MML_IMPORTS, which `allow` does for what the user typed.
"""

import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Generic, TypeVar

from mml_core.errors import UnknownNameError, shown, unknown

T = TypeVar("T")
IMPORTS_VARIABLE = "MML_IMPORTS"
REFERENCE = re.compile(r"((?:[^\W\d]\w*\.)*[^\W\d]\w*):([^\W\d]\w*)")


def allow(*typed: str | None) -> None:
    """For names from the command line. The processes that this one starts inherit the leave."""
    modules = [found[1] for name in typed if (found := REFERENCE.fullmatch(name or ""))]
    if modules:
        os.environ[IMPORTS_VARIABLE] = ",".join(dict.fromkeys([*_allowed(), *modules]))


def reference_to(kind: type) -> str:
    return f"{kind.__module__}:{kind.__name__}"


@dataclass(frozen=True)
class Registry(Generic[T]):
    what: str  # its entry point group is mml_attention.{what}s
    built_in: Mapping[str, T]
    wanted: str  # what `fits` accepts, in words
    fits: Callable[[Any], bool]

    def names(self) -> list[str]:
        return [*self.built_in, *sorted(self._installed().names - self.built_in.keys())]

    def is_outside(self, name: str) -> bool:
        return name not in self.built_in and (":" in name or name in self._installed().names)

    def find(self, name: str) -> T:
        if name in self.built_in:
            return self.built_in[name]
        try:
            found = self._referred(name) if ":" in name else self._entry_point(name).load()
        except ModuleNotFoundError as error:
            raise UnknownNameError(f"Cannot import the {self.what} '{name}': {error}") from error
        if not self.fits(found):
            raise UnknownNameError(f"'{name}' is no {self.what}: it must be {self.wanted}")
        return found

    def package_of(self, name: str) -> str:
        """The top-level package of one that is not ours."""
        module = name.partition(":")[0] if ":" in name else self._entry_point(name).module
        return module.partition(".")[0]

    def unknown(self, name: str, *more_choices: str) -> UnknownNameError:
        return unknown(self.what, name, [*self.names(), *more_choices], "your own as MODULE:NAME")

    def _installed(self) -> Any:
        return entry_points(group=f"mml_attention.{self.what}s")

    def _entry_point(self, name: str) -> Any:
        if name not in (installed := self._installed()).names:
            raise self.unknown(name)
        return installed[name]

    def _referred(self, name: str) -> Any:
        if not (reference := REFERENCE.fullmatch(name)):
            raise self.unknown(name)
        module, attribute = reference.groups()
        if not sys.modules.get(module):
            if module not in _allowed():
                raise UnknownNameError(
                    f"The {self.what} '{shown(name)}' is in a Python module, and no file may "
                    f"import code. If you trust it, set {IMPORTS_VARIABLE}={shown(module)}, or "
                    "import it in your program first"
                )
            if str(Path.cwd()) not in sys.path:
                sys.path.append(str(Path.cwd()))
            import_module(module)
        members = vars(sys.modules[module])  # getattr would let a package import more on demand
        if attribute not in members:
            fitting = [key for key, value in members.items() if self.fits(value)]
            raise unknown(f"{self.what} in {module}:", attribute, fitting)
        return members[attribute]


def _allowed() -> list[str]:
    return os.getenv(IMPORTS_VARIABLE, "").replace(",", " ").split()
