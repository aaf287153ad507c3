"""Each class and function that the manual names says how it is called."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def definitions():
    """Public classes and functions at the top of a module, by name."""
    found = {}
    for package in ROOT.glob("*/__init__.py"):
        for path in package.parent.rglob("*.py"):
            if "commands" in path.parts or path.name.startswith("_") or "benches" in path.parts:
                continue
            for node in ast.parse(path.read_text()).body:
                if isinstance(node, (ast.ClassDef, *FUNCTIONS)) and not node.name.startswith("_"):
                    found.setdefault(node.name, []).append((path.relative_to(ROOT), node))
    return found


def named_in_the_manual():
    """A plain word, such as `run`, counts only where it is imported, or called on its module."""
    defined = definitions()
    for page in PAGES:
        text = page.read_text()
        python = "\n".join(re.findall(r"```python\n(.*?)```", text, re.S))
        spans = "\n".join(re.findall(r"`([^`\n]+)`", re.sub(r"```.*?```", "", text, flags=re.S)))
        imported = " ".join(re.findall(r"^from \S+ import (.*)", python, re.M))
        names = {*re.findall(r"\w+", imported), *re.findall(r"[a-z]\.(\w+)\(", spans)}
        names |= set(re.findall(r"\b(?<![/~])([A-Z][a-z]\w*|[a-z]+_\w+)\b(?![/:])", spans))
        methods = {*re.findall(r"(?:^|\.)(\w+)\(", f"{spans}\n{python}", re.M)}
        methods |= set(re.findall(r"[A-Z]\w+\.(\w+)", spans))
        for name in names & defined.keys():
            if len(defined[name]) == 1:
                path, node = defined[name][0]
                yield f"{path}:{name}", node
                for member in node.body if isinstance(node, ast.ClassDef) else ():
                    if isinstance(member, FUNCTIONS) and member.name in methods:
                        yield f"{path}:{name}.{member.name}", member


def gaps(node):
    """What the docstring leaves out: arguments by name, the result, and errors that are raised."""
    text = ast.get_docstring(node)
    if not text:
        return ["a docstring"]
    function = node
    if isinstance(node, ast.ClassDef):
        function = next((m for m in node.body if getattr(m, "name", "") == "__init__"), None)
        if function is None:
            return []
        text += ast.get_docstring(function) or ""
    arguments = [each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)]
    missing = [
        f"the argument {name}"
        for name in arguments
        if name not in ("self", "cls") and name[0] != "_" and not re.search(rf"\b{name}\b", text)
    ]
    has_result = function.returns and ast.unparse(function.returns) != "None"
    if has_result and not re.search(r"\b(Returns|Yields)\b", text):
        missing.append("the result")
    if any(isinstance(each, ast.Raise) for each in ast.walk(function)) and "Raises" not in text:
        missing.append("the errors")
    return missing


def test_all_that_the_manual_names_has_a_full_docstring():
    named = dict(named_in_the_manual())
    assert {"mml_manager/arbiter.py:Arbiter.grant", "world_bridges/bag/reader.py:Bag"} < {*named}
    lacking = [f"{name} lacks {', '.join(gap)}" for name, n in named.items() if (gap := gaps(n))]
    assert not lacking, "\n".join(sorted(lacking))


@pytest.mark.parametrize(
    ("source", "missing"),
    [
        ("def f(): ...", ["a docstring"]),
        (
            "def f(metres) -> int:\n 'Far.'\n raise X",
            ["the argument metres", "the result", "the errors"],
        ),
        ("class C:\n 'Takes `a`.'\n def __init__(self, a, b): ...", ["the argument b"]),
    ],
)
def test_a_gap_in_a_docstring_is_found(source, missing):
    assert gaps(ast.parse(source).body[0]) == missing
