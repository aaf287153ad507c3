"""The format of the bag that `mml arbitrate --record` writes. docs/bags.md describes it."""

import json
from typing import Any, NamedTuple

from mml_core.errors import MmlError
from mml_manager.gate.config import Config
from mml_manager.gate.conflicts import full_topic

NOTES, VERSION = "mml_attention/arbiter", 1
PREFIX = "/recorded"  # so that playing the bag feeds and commands nothing
SENT, COST = "/run_sent", "/run_cost"  # after a module's `done` topic
# Bags are passed around, so they neither name nor lead to files of any machine.
LOCAL_KEYS: Any = {
    **dict.fromkeys(["state_dir", "compare", "log", "shadow"], True),
    "resources": {"__all__": {"strategy"}},
}


class Notes(NamedTuple):
    node: str  # the arbiter's full name
    keys: dict[str, Any]  # of its file

    def topic(self, spelled: str) -> str:
        """The name in the bag of a topic of the file, whatever it was remapped to."""
        return PREFIX + full_topic(spelled, self.node)


def written_notes(config: Config, node: str) -> dict[str, str]:
    keys = config.model_dump(exclude_defaults=True, exclude=LOCAL_KEYS)
    return {"version": str(VERSION), "node": node, "keys": json.dumps(keys)}


def read_notes(stored: dict[str, str], bag: object) -> Notes:
    if stored.get("version") != str(VERSION):
        raise MmlError(f"{bag} was recorded by a later release. Upgrade mml_attention.")
    try:
        return Notes(stored["node"], dict(json.loads(stored["keys"])))
    except (KeyError, ValueError, TypeError, RecursionError) as error:
        raise MmlError(f"The arbiter's file in {bag} is damaged") from error
