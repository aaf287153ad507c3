"""The base of the pydantic models that check users' files."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _usable(path: Path) -> Path:
    """JSON and YAML can spell names that no file can have."""
    if b"\0" in os.fsencode(path):
        raise ValueError("a path cannot hold a null character")
    return path


UsablePath = Annotated[Path, AfterValidator(_usable)]
