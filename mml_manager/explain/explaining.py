"""Explains one strategy, or those of an arbiter's file."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from mml_core.errors import MmlError, printable
from mml_core.files import write_atomically
from mml_manager.arbiter import Arbiter
from mml_manager.explain.fixed_rates import fixed_file
from mml_manager.explain.rehearsal import Rates, rates_in, with_discovered
from mml_manager.explain.sentences import explanation, tasks_of
from mml_manager.gate.carrying import loaded
from mml_manager.gate.config import Budgeted, Config
from mml_manager.gate.loading import ConfigFile, load_config
from mml_manager.gate.store import Store, default_folder
from mml_manager.gate.tasks import named_tasks

ASSUMPTION = "The shares hold while all modules ask all the time, with no hints and no exploration."


def learned_by(arbiter: Arbiter) -> Iterator[str]:
    """The findings and the shares in each task, under the strategy's own wait bound alone."""
    return explanation(arbiter, {t: rates_in(t, arbiter, None) for t in tasks_of(arbiter)})


def explain_strategy(path: Path) -> Iterator[str]:
    """The lines for a strategy alone, with no file of an arbiter."""
    arbiter = Arbiter.load(path)
    yield from learned_by(arbiter)
    yield ""
    yield ASSUMPTION
    yield from _cautions(arbiter)
    yield "The learner `weighted` keeps these shares fixed, if they are its `importance`."
    yield "With `--config ARBITER.yaml --rates NEW.yaml`, this command writes such a file."


class ExplainedFile:
    """The strategies that an arbiter would start with, under the guarantees of its file.

    Args:
        file: The arbiter's file.
        strategy: Takes the place of the strategy of the resource whose modules it knows.
    """

    def __init__(self, file: ConfigFile, strategy: Path | None = None) -> None:
        self._node, config = file.full_name, file.config
        store = Store(config.state_dir or default_folder(file.path, file.full_name), config)
        self._given = strategy and _resource_of(strategy, config)
        self._arbiters: dict[str, Arbiter] = {}
        self._sources: dict[str, Path | None] = {}
        for name, keys in config.resources.items():
            if strategy and name == self._given:
                self._arbiters[name], self._sources[name] = loaded(config, name, strategy), strategy
            else:
                self._arbiters[name], is_saved = store.opened(name)
                self._sources[name] = store.path(name) if is_saved else keys.strategy
        self._notes = store.notes
        listed = {n: with_discovered(k, self._arbiters[n]) for n, k in config.resources.items()}
        self._config = config.model_copy(update={"resources": listed})
        self._rates: dict[str, dict[str | None, Rates]] = {}
        for name, keys in listed.items():
            tasks = tasks_of(self._arbiters[name], named_tasks(keys))
            self._rates[name] = {task: rates_in(task, self._arbiters[name], keys) for task in tasks}

    def lines(self) -> Iterator[str]:
        yield from (f"warning: {note}" for note in self._notes)
        for name, keys in self._config.resources.items():
            if all(module.override for module in keys.modules.values()):
                continue
            source = self._sources[name]
            yield f"== {name}: {printable(str(source or 'no strategy is saved'))}"
            yield from explanation(self._arbiters[name], self._rates[name])
            yield from _cautions(self._arbiters[name])
            yield from _of_budget(keys, self._rates[name]) if isinstance(keys, Budgeted) else ()
            yield ""
        yield ASSUMPTION

    def write_rates(self, path: Path) -> None:
        """Writes a file that has been checked. It never replaces one."""
        if path.exists():
            raise MmlError(f"{path} exists, and is never overwritten. Choose another name")
        text = fixed_file(self._config, self._node, self._rates)
        with TemporaryDirectory() as folder:
            write_atomically(draft := Path(folder, "fixed-rates.yaml"), text)
            load_config(draft)
        write_atomically(path, text)


def _resource_of(path: Path, config: Config) -> str:
    """The one with most of the strategy's modules. Between equals, the file's name decides."""
    known = set(Arbiter.load(path).modules)

    def fit(name: str) -> tuple[int, bool, bool]:
        keys = config.resources[name]
        shared = sum(
            bool({module, own.renamed_from} & known) for module, own in keys.modules.items()
        )
        return shared, name == path.name.partition(".")[0], bool(getattr(keys, "discover", None))

    most = max(map(fit, config.resources))
    best = [name for name in config.resources if fit(name) == most]
    if not (most[0] or most[2]):
        raise MmlError(f"{path} knows none of the modules in the arbiter's file")
    if len(best) > 1:
        raise MmlError(f"{path} fits {' and '.join(best)} alike. Name it after its resource")
    return best[0]


def _cautions(arbiter: Arbiter) -> Iterator[str]:
    kinds = {each.kind for each in arbiter.learner.findings(arbiter.modules)}
    if kinds & {"order", "deadline", "alarm", "activity", "hint", "observation"}:
        yield "Some of this depends on when a module is granted, which fixed rates do not follow."


def _of_budget(keys: Budgeted, rates: dict[str | None, Rates]) -> Iterator[str]:
    if any(each.shares and not each.seconds for each in rates.values()):
        yield "A cost is not known yet, so the shares are rough. Run the arbiter, or state `cost`."
    if keys.keep_free is not None:
        yield "The rates are those of an idle machine, since `keep_free` lowers the budget."
    yield "A module that reads images also runs more while its view changes, and less otherwise."
