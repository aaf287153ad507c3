"""The folder in which a running arbiter keeps a strategy file for each resource."""

import fcntl
import json
import os
import shutil
from itertools import count
from pathlib import Path
from zlib import crc32

from mml_core.errors import MmlError
from mml_core.files import STRATEGY_VERSION, load_versioned, write_atomically
from mml_manager.arbiter import Arbiter
from mml_manager.gate.carrying import earlier_strategy, loaded, renamed, unlisted_modules
from mml_manager.gate.config import Config
from mml_manager.gate.gate import new_arbiter
from mml_manager.strategy import Strategy


def home_folder() -> Path:
    return Path(os.getenv("ROS_HOME") or "~/.ros").expanduser() / "mml_attention"


def default_folder(config_path: Path | None, node: str) -> Path:
    """One for each file and node, so that two robots or two files never mix their strategies.

    With no lasting file, the ROS domain stands in for it.
    """
    origin = config_path.resolve() if config_path else os.getenv("ROS_DOMAIN_ID") or "0"
    identity = crc32(os.fsencode(f"{origin} {node}"))
    return home_folder() / f"{config_path.stem if config_path else 'parameters'}-{identity:08x}"


class Store:
    """A strategy that is no longer wanted, or has an older format, is kept under another name.

    `notes` gathers, as sentences, each reason why something that was learned is not in use.
    """

    def __init__(self, folder: Path, config: Config) -> None:
        self.folder = folder
        self.refusal = "In shadow mode nothing is learned or saved." if config.shadow else None
        self.notes: list[str] = []
        self.was_abandoned = False  # by an arbiter that was killed, and so sent no stop
        self._config = config
        self._written: set[str] = set()

    @property
    def frozen(self) -> bool:
        return (self.folder / "frozen").exists()

    def keep_frozen(self, frozen: bool) -> None:
        if frozen:
            write_atomically(self.folder / "frozen", "Learning is frozen while this file exists.\n")
        else:
            (self.folder / "frozen").unlink(missing_ok=True)

    def claim(self) -> None:
        """Until this process ends, however it does."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._claim = (self.folder / ".lock").open("a")
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.was_abandoned = self._claim.tell() > 0
            self._claim.truncate(1)  # a length of 1 says that it was not released
        except BlockingIOError as error:
            self._claim.close()
            raise MmlError(f"Another arbiter is running with the state in {self.folder}") from error
        except OSError as error:
            raise MmlError(f"Cannot use {self.folder} as state_dir: {error.strerror}") from error
        for resource in self._config.resources:
            for draft in self.folder.glob(f".{resource}.json.*.tmp"):
                draft.unlink()

    def release(self) -> None:
        self._claim.truncate(0)
        self._claim.close()

    def path(self, resource: str) -> Path:
        return self.folder / f"{resource}.json"

    def opened(self, resource: str) -> tuple[Arbiter, bool]:
        """The arbiter to start with, and whether that is the saved one. Nothing is written.

        What was saved is not used if the file now asks for another learner or other options, or
        ships a strategy.
        """
        path, given = self.path(resource), self._config.resources[resource].strategy
        if given and given.resolve() in {self.path(n).resolve() for n in self._config.resources}:
            raise MmlError(f"Saving would overwrite {given}. Move it out of state_dir")
        wanted, saved = self.initial(resource), None
        if path.exists() and not self.is_shipped(resource):
            saved = loaded(self._config, resource, path)
            learner, options = saved.learner_name, saved.strategy().options
            if (learner, options) != (wanted.learner_name, wanted.strategy().options):
                saved = None
                self.notes.append(
                    f"{resource}: learning starts again, since {path} needs `learner: {learner}` "
                    f"and `learner_options: {json.dumps(options)}`. It is kept under another name"
                )
        elif not given:
            self.notes += earlier_strategy(self._config, resource, path, home_folder())
        if source := path if saved else given:
            self.notes += unlisted_modules(self._config, resource, self._renamed(resource, source))
        return saved or wanted, saved is not None

    def is_shipped(self, resource: str) -> bool:
        """Whether the file fixes the strategy, so that every robot runs the same one."""
        return self._config.frozen and self._config.resources[resource].strategy is not None

    def initial(self, resource: str) -> Arbiter:
        if not (path := self._config.resources[resource].strategy):
            return new_arbiter(self._config, resource)
        arbiter = loaded(self._config, resource, path)
        if arbiter.learner_name != self._config.learner:
            raise MmlError(f"{path} needs `learner: {arbiter.learner_name}`")
        options = arbiter.strategy().options
        if self._config.learner_options not in ({}, options):
            raise MmlError(f"{path} needs `learner_options: {json.dumps(options)}`")
        return arbiter

    def save(self, resource: str, strategy: Strategy) -> None:
        """A file of an earlier release, or one that a shipped strategy passed over, is copied."""
        path = self.path(resource)
        is_kept = resource not in self._written and path.exists()
        if is_kept and not self.is_shipped(resource):
            version = load_versioned(path, "strategy", STRATEGY_VERSION)["version"]
            is_kept = version < STRATEGY_VERSION
        if is_kept:
            shutil.copy2(path, self._spare_path(resource))
        self._written.add(resource)
        strategy.save(path)

    def set_aside(self, resource: str) -> None:
        if (path := self.path(resource)).exists():
            path.rename(self._spare_path(resource))

    def _spare_path(self, resource: str) -> Path:
        names = (self.path(resource).with_suffix(f".{number}.json") for number in count(1))
        return next(name for name in names if not name.exists())

    def _renamed(self, resource: str, path: Path) -> Strategy:
        return renamed(Strategy.load(path), self._config.resources[resource].modules)
