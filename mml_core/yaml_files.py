"""Reads the YAML files that users type, strictly."""

import re
from pathlib import Path
from typing import Any

import yaml

from mml_core.errors import MmlError
from mml_core.files import read_limited

MOST_BYTES = 2**20
MOST_VALUES = 100_000
MOST_LEVELS = 50


class _Loader(yaml.CSafeLoader):
    """Keys stay text, so a module may be called `on` or `1`, and none may be repeated."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        lines: dict[str, int] = {}
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _mistake("a key must be plain text", key)
            if key.value in lines:
                raise _mistake(f"key '{key.value}' is repeated from line {lines[key.value]}", key)
            lines[key.value] = key.start_mark.line + 1
            content = self.construct_object(value, deep=True)
            if key.tag != "tag:yaml.org,2002:merge":
                own[key.value] = content
                continue
            for source in content if isinstance(content, list) else [content]:
                if not isinstance(source, dict):
                    raise _mistake("'<<' merges mappings only", key)
                merged = source | merged
        return merged | own

    def construct_integer(self, node: yaml.ScalarNode) -> int:
        """YAML 1.1 would read 010 as eight."""
        return int(node.value) if node.value.isdecimal() else self.construct_yaml_int(node)

    def construct_tuple(self, node: yaml.SequenceNode) -> list[Any]:
        """launch writes the lists of a dictionary of parameters as Python's tuples."""
        return self.construct_sequence(node, deep=True)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)
_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _Loader.construct_tuple)
# YAML 1.1 would read 1e-3 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"),
    list("-+.0123456789"),
)


def load_yaml(path: str | Path) -> dict[str, Any]:
    """The file's one mapping. Anchors and `<<` work, within the limits above."""
    document = parse_yaml(read_limited(path, MOST_BYTES, "YAML file"), path)
    if not isinstance(document, dict):
        found = "is empty" if document is None else "holds no keys"
        raise MmlError(f"{path} {found}: it needs lines of the form `key: value`")
    return document


def parse_yaml(content: bytes, path: str | Path) -> Any:
    """Any YAML value. `path` says in an error where the content came from."""
    try:
        _refuse_explosions(content)
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        raise MmlError(_describe(path, content, error)) from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        # PyYAML lets the plain errors out of values that do not fit their tag, as in `!!int a`.
        raise MmlError(f"{path} is not valid YAML: {str(error).splitlines()[0]}") from error


def _refuse_explosions(content: bytes) -> None:
    """Counts what aliases would expand to, before anything is built."""
    sizes: dict[str | None, tuple[int, int]] = {}
    opened: list[tuple[str | None, int]] = []
    values = deepest = 0
    for event in yaml.parse(content, _Loader):
        depth = len(opened)
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise _mistake(f"'*{event.anchor}' contains itself", event)
            size, levels = sizes.get(event.anchor, (1, 0))
            values, depth = values + size, depth + levels
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before, deepest - len(opened)
        else:
            values += 1
        deepest = max(deepest, depth)
        if values > MOST_VALUES or deepest > MOST_LEVELS:
            limits = f"{MOST_VALUES:,} values or {MOST_LEVELS} levels"
            raise _mistake(f"the file expands to more than {limits}", event)


def _mistake(problem: str, where: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=where.start_mark)


def _describe(path: str | Path, content: bytes, error: yaml.MarkedYAMLError) -> str:
    line = error.problem_mark.line if error.problem_mark else 0
    lines = [each.decode("utf-8-sig", "replace") for each in content.splitlines()[: line + 1]]
    text, problem = "".join(lines[line:]), error.problem
    # The parser takes such a line for plain text, and stumbles only at a later one.
    glued = (number for number, each in enumerate(lines) if re.match("[^#:]*:\xa0", each))
    if re.match(" *\t", text):
        problem = "YAML is indented with spaces, not tabs"
    elif (number := next(glued, None)) is not None:
        line, text, problem = number, lines[number], "a no-break space follows the colon"
    # Quoted as Python would, which shows what cannot be seen, such as a no-break space.
    return f"{path}, line {line + 1}: {problem}, in {text.strip(' ')[:80]!r}"
