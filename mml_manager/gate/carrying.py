"""Carries a strategy over to new names, and says when learning starts again for want of that."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

from mml_core.errors import MmlError
from mml_manager.arbiter import Arbiter
from mml_manager.gate.config import WORD, Config, Module
from mml_manager.strategy import Strategy

MOST_FOLDERS_SEARCHED = 20
NOT_BY_MODULE = ("options", "state")


def renamed(strategy: Strategy, modules: Mapping[str, Module]) -> Strategy:
    """With each module's `renamed_from` applied. Learners know modules by number alone."""
    names: dict[str, str] = {}
    for name, module in modules.items():
        if module.renamed_from in strategy.modules:
            # It may have run under its new name already. That entry gives way.
            names |= {module.renamed_from: name, name: f"{name} beside {module.renamed_from}"}
    changes = {
        key: {names.get(module, module): each for module, each in value.items()}
        for key, value in strategy
        if isinstance(value, dict) and key not in NOT_BY_MODULE
    }
    listed = [names.get(module, module) for module in strategy.modules]
    return strategy.model_copy(update={**changes, "modules": listed})


def loaded(config: Config, resource: str, path: Path) -> Arbiter:
    """A saved strategy, under the file's names, and with the modules that it did not know."""
    arbiter, modules = Arbiter.load(path, config.seed), config.resources[resource].modules
    if any(module.renamed_from for module in modules.values()):
        with TemporaryDirectory() as scratch:
            renamed(Strategy.load(path), modules).save(copy := Path(scratch, path.name))
            arbiter = Arbiter.load(copy, config.seed)
    for name, module in modules.items():
        if not module.override and name not in arbiter.modules:
            arbiter.add_module(name)
    return arbiter


def unlisted_modules(config: Config, resource: str, strategy: Strategy) -> Iterator[str]:
    """A note, if the strategy knows modules that the file no longer lists."""
    keys = config.resources[resource]
    gone = [name for name in strategy.modules if name not in keys.modules]
    gone = [name for name in gone if re.fullmatch(WORD, name)]
    new = [n for n, m in keys.modules.items() if n not in strategy.modules and not m.override]
    if gone and (new or not getattr(keys, "discover", None)):
        afresh = f", and learning starts again for {', '.join(new)}" if new else ""
        yield (
            f"{resource}: the strategy knows {', '.join(gone)}, which the file does not list"
            f"{afresh}. If you renamed a module, give it `renamed_from: {gone[0]}` to carry over "
            "what was learned"
        )


def earlier_strategy(config: Config, resource: str, path: Path, homes: Path) -> Iterator[str]:
    """A note, if a strategy for these modules is kept under another resource's or file's name."""
    beside = (each for each in path.parent.glob("*.json") if each.stem not in config.resources)
    candidates = [each for each in beside if re.fullmatch(WORD, each.stem)]
    others = sorted(homes.glob(f"*/{path.name}"), key=lambda each: -each.lstat().st_mtime)
    for earlier in candidates + others[:MOST_FOLDERS_SEARCHED]:
        with suppress(MmlError):
            strategy, modules = Strategy.load(earlier), config.resources[resource].modules
            if strategy.learner == config.learner and modules.keys() & strategy.modules:
                yield (
                    f"{resource}: learning starts again, but {earlier} knows its modules. If you "
                    "moved or copied the file, or renamed the resource or the node, carry that "
                    f"over: stop the arbiter, and run `mkdir -p {quote(str(path.parent))} && "
                    f"cp {quote(str(earlier))} {quote(str(path))}`"
                )
                return
