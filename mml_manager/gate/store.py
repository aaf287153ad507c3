"""The folder in which a running arbiter keeps a strategy file for each resource."""

import fcntl
import json
import os
from itertools import count
from pathlib import Path
from zlib import crc32

from mml_core.errors import MmlError
from mml_manager.arbiter import Arbiter
from mml_manager.gate.config import Config
from mml_manager.gate.gate import new_arbiter


def default_folder(config_path: Path, node: str) -> Path:
    """One for each file and node, so that two robots or two files never mix their strategies."""
    home = Path(os.getenv("ROS_HOME") or "~/.ros").expanduser()
    identity = crc32(os.fsencode(f"{config_path.resolve()} {node}"))
    return home / "mml_attention" / f"{config_path.stem}-{identity:08x}"


class Store:
    """A strategy that is no longer wanted is renamed, never overwritten."""

    def __init__(self, folder: Path, config: Config) -> None:
        self.folder = folder
        self._config = config

    def claim(self) -> None:
        """Until this process ends, however it does."""
        written = {self.path(resource).resolve() for resource in self._config.resources}
        for keys in self._config.resources.values():
            if keys.strategy and keys.strategy.resolve() in written:
                raise MmlError(f"Saving would overwrite {keys.strategy}. Move it out of state_dir")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._claim = (self.folder / ".lock").open("w")
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            self._claim.close()
            raise MmlError(f"Another arbiter is running with the state in {self.folder}") from error
        except OSError as error:
            raise MmlError(f"Cannot use {self.folder} as state_dir: {error.strerror}") from error
        for resource in self._config.resources:
            for draft in self.folder.glob(f".{resource}.json.*.tmp"):
                draft.unlink()

    def release(self) -> None:
        self._claim.close()

    def path(self, resource: str) -> Path:
        return self.folder / f"{resource}.json"

    def resumed(self, resource: str) -> Arbiter | None:
        """What was saved, unless the file now asks for another learner or other options."""
        if not self.path(resource).exists():
            return None
        saved, wanted = self._loaded(resource, self.path(resource)), self.initial(resource)
        same_options = saved.strategy().options == wanted.strategy().options
        return saved if saved.learner_name == wanted.learner_name and same_options else None

    def initial(self, resource: str) -> Arbiter:
        if not (path := self._config.resources[resource].strategy):
            return new_arbiter(self._config, resource)
        arbiter = self._loaded(resource, path)
        if arbiter.learner_name != self._config.learner:
            raise MmlError(f"{path} needs `learner: {arbiter.learner_name}`")
        options = arbiter.strategy().options
        if self._config.learner_options not in ({}, options):
            raise MmlError(f"{path} needs `learner_options: {json.dumps(options)}`")
        return arbiter

    def set_aside(self, resource: str) -> None:
        if (path := self.path(resource)).exists():
            names = (path.with_suffix(f".{number}.json") for number in count(1))
            path.rename(next(name for name in names if not name.exists()))

    def _loaded(self, resource: str, path: Path) -> Arbiter:
        arbiter = Arbiter.load(path, self._config.seed)
        for name, module in self._config.resources[resource].modules.items():
            if not module.override and name not in arbiter.modules:
                arbiter.add_module(name)
        return arbiter
