"""Where the package's own files are, and how users' files are written and read."""

import json
import os
import time
from contextlib import suppress
from itertools import count
from operator import methodcaller
from pathlib import Path
from typing import Any

from mml_core.errors import MmlError

MOST_JSON_BYTES = 256 * 2**20
# Of the formats that one package writes and another reads.
RUN_VERSION = 1
STRATEGY_VERSION = 4


def shared_file(relative: str) -> Path:
    """A file under launch/, config/, worlds/, urdf/ or examples/, installed or in a checkout."""
    packages = Path(__file__).resolve().parents[1]
    roots = (packages, *(prefix / "share" / "mml_attention" for prefix in packages.parents))
    return next(root for root in roots if (root / "package.xml").is_file()) / relative


def expanded(path: str | Path) -> Path:
    """With `~` for a home, which no shell expands in `--out=~/x`, a launch argument or a file."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own raises for an unknown user


def new_folder(wanted: Path | None, name: str) -> Path:
    """An empty folder for results: `wanted`, or else a new one under runs/."""
    try:
        if wanted is None:
            stem = f"{name.replace(':', '.')}-{time.strftime('%Y%m%d-%H%M%S')}"
            return _first_free(Path("runs", stem).resolve())
        wanted.mkdir(parents=True, exist_ok=True)
        if any(wanted.iterdir()):
            raise MmlError(
                f"{wanted} is not empty, and results are never overwritten. Choose another"
            )
    except OSError as error:
        raise MmlError(f"Cannot make the folder {error.filename}: {error.strerror}") from error
    return wanted


def _first_free(stem: Path) -> Path:
    stem.parent.mkdir(exist_ok=True)
    for number in count(1):
        folder = stem.with_name(f"{stem.name}-{number}") if number > 1 else stem
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def write_atomically(path: Path, text: str) -> None:
    """A reader, or a crash, finds either the old file or the new one, whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise MmlError(f"Cannot write {path}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


def read_limited(path: str | Path, most_bytes: int, kind: str) -> bytes:
    """A whole file, a pipe or a device, unless it holds more than `most_bytes`."""
    try:
        with Path(path).open("rb") as file:
            states_too_much = os.fstat(file.fileno()).st_size > most_bytes
            content = b"" if states_too_much else file.read(most_bytes + 1)
    except OSError as error:
        raise MmlError(f"Cannot read {path}: {error.strerror}") from error
    if states_too_much or len(content) > most_bytes:
        raise MmlError(f"{path} is over {most_bytes >> 20} MB, too large for a {kind}")
    return content


def save_versioned(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    document = {"format": f"mml-{kind}", "version": version, **content}
    try:
        text = json.dumps(document, allow_nan=False, default=methodcaller("tolist"))
    except (AttributeError, TypeError, ValueError) as error:
        raise MmlError(
            f"Cannot write {path}: a {kind} holds only finite JSON values and arrays ({error})"
        ) from error
    if len(text) >= MOST_JSON_BYTES:
        raise MmlError(
            f"Cannot write {path}: a {kind} over {MOST_JSON_BYTES >> 20} MB could not be read again"
        )
    write_atomically(path, text + "\n")


def load_versioned(path: Path, kind: str, newest: int) -> dict[str, Any]:
    """What `save_versioned` was given, with its `version`."""
    content = read_limited(path, MOST_JSON_BYTES, kind)
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise MmlError(f"{path} is damaged or is not JSON: {error}") from error
    if not isinstance(document, dict) or document.pop("format", None) != f"mml-{kind}":
        raise MmlError(f'{path} is not a {kind} file: it lacks "format": "mml-{kind}"')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise MmlError(f"{path} is damaged: its version is not a whole number from 1")
    if version > newest:
        raise MmlError(
            f"{path} has format version {version}, and this release reads up to "
            f"{newest}. Upgrade mml_attention."
        )
    return document
