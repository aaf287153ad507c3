"""The manual's links lead somewhere, and its examples run.

Python blocks, YAML blocks and `sh` blocks of `mml` commands alone are run. Any other `mml` command
may be slow or need a robot, and is checked for its options.
"""

import os
import re
import shlex
import shutil
import sys
from functools import wraps
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import cv2
import numpy as np
import pytest

from mml_bench import benches
from mml_bringup import commands
from mml_bringup.cli import run
from mml_bringup.runs import prepare
from mml_bringup.scenarios import SCENARIOS
from mml_manager.gate.loading import load_config

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
SHORTER = {"run": ["--epochs", "3", "--runner", "direct"], "bench": ["--jobs", "1"]}


def blocks(language, content=".*?"):
    return [
        pytest.param(block, id=f"{page}-{number}")
        for page, text in PAGES.items()
        for number, block in enumerate(re.findall(rf"```{language}\n({content})```", text, re.S))
    ]


def anchors(text):
    headings = re.findall(r"^#+ (.*)", text, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def in_my_lab(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples/my_lab/my_lab.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("MML_IMPORTS", "")
    yield
    sys.modules.pop("my_lab", None)


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target.read_text()), f"{file}#{anchor}"


def test_every_page_can_be_reached_from_the_readme():
    reached = ["README.md"]
    for page in reached:
        links = re.findall(r"\]\(([^)#]+\.md)", PAGES.get(page, ""))
        reached += {os.path.normpath(Path(page).parent / link) for link in links} - set(reached)
    assert PAGES.keys() <= set(reached)


@pytest.mark.parametrize("block", blocks("python"))
def test_a_python_example_runs(block, in_my_lab, monkeypatch):
    monkeypatch.setattr("mml_manager.node.module.spin", lambda *_: None)  # it would never end
    video = cv2.VideoWriter("street.avi", cv2.VideoWriter_fourcc(*"MJPG"), 10, (16, 16))
    video.write(np.zeros((16, 16, 3), np.uint8))
    video.release()
    exec(block, {})


@pytest.mark.parametrize("block", blocks("yaml"))
def test_a_yaml_example_is_accepted(block, in_my_lab):
    Path("example.yaml").write_text(block)
    (load_config if "ros__parameters" in block else prepare)("example.yaml")


@pytest.mark.parametrize("block", blocks("sh", r"(?:mml [^\n]*\n)+"))
def test_a_shell_example_runs(block, in_my_lab, monkeypatch):
    monkeypatch.setattr("mml_bringup.runs.conclude", lambda settings: "")  # reports are slow
    for line in block.splitlines():
        _, command, *arguments = shlex.split(line, comments=True)
        assert not run([command, *arguments, *SHORTER.get(command, [])]), line


def test_every_command_has_the_options_and_names_that_the_manual_gives_it(monkeypatch):
    given = []
    for found in iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{found.name}")
        noting = wraps(module.command)(lambda **options: given.append(options))
        monkeypatch.setattr(module, "command", noting)
    text = "\n".join(PAGES.values())
    lines = re.findall(r"(?:^ *(?:\$ )?|bin/|\| `)mml ([a-z]+ [^`\n\[…]*)(?:$|`)", text, re.M)
    assert len(lines) > 40
    for line in lines:
        mistake = run(shlex.split(line, comments=True))
        assert not mistake or "Missing argument" in mistake, line
    own = {"my_lab:DOORS", "NAME", "SCENARIO", "FILE.yaml"}
    files = {str(path.relative_to(ROOT)) for path in ROOT.glob("config/*.yaml")}
    assert {o["scenario"] for o in given if o.get("scenario")} <= {*SCENARIOS.names(), *own, *files}
    assert {o["name"] for o in given if "name" in o} <= {*benches.names(), "thesis", "all", *own}


def test_every_launch_file_and_make_target_exists():
    text = "\n".join(PAGES.values())
    makefiles = (ROOT / "Makefile").read_text() + (ROOT / "robots.mk").read_text()
    targets = set(re.findall(r"(?:^ +|`)make ([\w-]+)", text, re.M))
    assert {"demo"} < targets <= set(re.findall(r"^([\w-]+):", makefiles, re.M))
    assert set(re.findall(r"\w+\.launch\.py", text)) == {p.name for p in ROOT.glob("launch/*.py")}
