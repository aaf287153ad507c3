"""version-1/log has a thinned, a finished and an open file, of 20 s each. Never write it again."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from mml_bringup.cli import run
from mml_manager.gate.config import Config
from mml_ros.log.reader import Log
from mml_ros.log.records import Cost, Grant, Usage
from mml_ros.log.writer import LogWriter

STORED = Path(__file__).parent / "version-1/log"


@pytest.mark.parametrize("is_added_to", [False, True])
def test_a_version_1_log_opens_whole(tmp_path, capsys, is_added_to):
    folder = shutil.copytree(STORED, tmp_path / "log")
    if is_added_to:
        LogWriter(folder, "/arbiter", "{}").close()
    log = Log(folder)
    assert list(Config.model_validate(log.config).resources) == ["gaze", "cpu"]
    lessons = list(log.lessons())
    kinds = Counter(type(lesson).__name__ for lesson in lessons)
    assert kinds == {"Step": 96, "Reward": 16, "EpisodeEnd": 16, "Break": 2}
    step = lessons[2]
    assert (step.granted, step.task, step.arm, step.costs) == ("faces", "dock", "learner", None)
    assert (step.requests, step.hints) == ({"faces": 1, "floor": 0.5}, {"faces": 0.25})
    assert (step.context, step.importance) == ({"floor": 0.75}, {"faces": 2})
    assert (len(list(log.rows(Grant))), len(list(log.rows(Cost)))) == (96, 16)
    assert sum(row.grants for row in log.rows(Usage)) == 144 and not log.problems
    assert not run(["report", str(folder), "--out", str(tmp_path / "out")])
    said = capsys.readouterr().out
    for fact in ("1.44 Hz, for floor", "82% of the budget", "For 58.5 s", "round-robin", "3 of 12"):
        assert fact in said
