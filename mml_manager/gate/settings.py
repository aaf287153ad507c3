"""The file's settings as they are now: in each task, and with the changes made while it runs."""

from typing import Any

from pydantic import ValidationError

from mml_core.errors import MmlError, shown
from mml_manager.gate.config import Budgeted, Config, Exclusive
from mml_manager.gate.conflicts import resource_conflicts
from mml_manager.gate.tasks import named_tasks


class Settings:
    def __init__(self, config: Config) -> None:
        self.config = config
        self._named = {name: set(named_tasks(keys)) for name, keys in config.resources.items()}
        self._known: dict[tuple[str, str | None], Exclusive | Budgeted] = {}

    def of(self, resource: str, task: str | None) -> Exclusive | Budgeted:
        task = task if task in self._named[resource] else None
        if (resource, task) not in self._known:
            self._known[resource, task] = self.config.resources[resource].in_task(task)
        return self._known[resource, task]

    def changed(self, path: tuple[str, ...], value: float) -> "Settings":
        """A copy with one other value, if the file could have it. `path` begins with a resource."""
        try:
            config = _replaced(self.config, ("resources", *path), value)
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input", "it")
            raise MmlError(f"resources.{shown('.'.join(path))}: {cause}") from error
        for name in config.resources:
            for mistake in resource_conflicts(config, name):
                if mistake not in resource_conflicts(self.config, name):
                    raise MmlError(mistake)
        return Settings(config)


def _replaced(keys: Any, path: tuple[str, ...], value: float) -> Any:
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(keys, dict):
        return {**keys, key: _replaced(keys.get(key, {}), rest, value)}
    given = {name: getattr(keys, name) for name in keys.model_fields_set}
    return type(keys).model_validate({**given, key: _replaced(getattr(keys, key), rest, value)})
