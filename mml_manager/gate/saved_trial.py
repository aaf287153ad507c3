"""The file in which a live comparison outlives a restart."""

import json
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any

from mml_core.errors import MmlError, blaming
from mml_core.files import load_versioned, save_versioned
from mml_manager.gate.baselines import baseline_files
from mml_manager.gate.confidence import Saved
from mml_manager.gate.config import Config
from mml_manager.gate.trial import Trial

VERSION = 1
NAME = "live-comparison"  # no resource can be called so


class Content(Saved):
    settings: dict[str, str]
    trial: Trial


class SavedTrial:
    """Evidence holds only for the settings under which it was gathered. Other evidence is kept."""

    def __init__(self, folder: Path, config: Config) -> None:
        self.path = folder / f"{NAME}.json"
        saved = {(folder / f"{name}.json").resolve() for name in config.resources}
        for path in baseline_files(config).values():
            if path.resolve() in saved:
                raise MmlError(f"Saving would overwrite the baseline {path}. Compare with a copy")
        self._settings = _digests(config)

    def opened(self, notes: list[str]) -> Trial | None:
        if not self.path.exists():
            return None
        document = load_versioned(self.path, "comparison", VERSION)
        del document["version"]
        with blaming(self.path):
            content = Content.model_validate(document)
        changed = [key for key, own in self._settings.items() if content.settings.get(key) != own]
        if not changed:
            return content.trial
        notes.append(
            f"The comparison starts again, since `{changed[0]}` has changed. The earlier one "
            f"({content.trial.verdict}) is kept as {self.set_aside()}"
        )
        return None

    def save(self, trial: dict[str, Any]) -> None:
        content = {"settings": self._settings, "trial": trial}
        save_versioned(self.path, "comparison", VERSION, content)

    def set_aside(self) -> Path | None:
        names = (self.path.with_suffix(f".{number}.json") for number in count(1))
        spare = next(name for name in names if not name.exists())
        return self.path.rename(spare) if self.path.exists() else None


def _digests(config: Config) -> dict[str, str]:
    """A strategy counts by its content and not its path, so that the folder may move."""
    keys = config.model_dump(exclude_defaults=True)
    resources = {
        name: {**own, "strategy": own.get("strategy") and _content(own["strategy"])}
        for name, own in keys["resources"].items()
    }
    settings = {key: keys.get(key) for key in ("compare", "reward", "learner", "learner_options")}
    if files := baseline_files(config):
        settings["compare"] = {**keys["compare"], "baseline": list(map(_content, files.values()))}
    return {
        key: sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]
        for key, value in {**settings, "resources": resources}.items()
    }


def _content(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()
