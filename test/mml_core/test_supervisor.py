import signal
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

from mml_core.errors import MmlError
from mml_core.supervisor import PYTHON, RestartPolicy, Supervisor, tied

PARENT = """
from mml_core.supervisor import Supervisor
Supervisor(start_new_session=True).start("child", ["sh", "-c", "echo up; exec sleep 100"]).wait()
"""


@pytest.mark.parametrize(
    ("policy", "restarts"),
    [(RestartPolicy(), 0), (RestartPolicy(2), 2), (RestartPolicy(2, gave_up=3), 0)],
)
def test_a_process_is_restarted_as_often_as_its_policy_allows(capfd, policy, restarts):
    with closing(Supervisor()) as supervisor:
        other = supervisor.start("other", ["sleep", 100])
        supervisor.start("frail", ["sh", "-c", 'echo "$@"; exit 3', "sh", "go"], policy)
        with pytest.raises(MmlError, match=r"'frail' died \(exit code 3\)"):
            supervisor.supervise(lambda: False)
    assert capfd.readouterr().out.splitlines() == ["go", *["go --restarted"] * restarts]
    assert other.returncode == -signal.SIGTERM


def test_only_a_clean_exit_of_the_last_process_is_a_regular_end():
    with closing(Supervisor()) as supervisor:
        supervisor.start("last", ["true"], RestartPolicy(ends_run=True))
        supervisor.supervise(lambda: False)
        supervisor.start("last", ["false"], RestartPolicy(ends_run=True))
        with pytest.raises(MmlError, match="'last' died"):
            supervisor.supervise(lambda: False)


@pytest.mark.parametrize("may_be_killed", [True, False])
def test_a_process_that_does_not_end_is_killed_unless_it_holds_data(monkeypatch, may_be_killed):
    monkeypatch.setattr("mml_core.supervisor.SECONDS_TO_STOP", 0.05)
    with closing(Supervisor(stdin=subprocess.PIPE, stdout=subprocess.PIPE)) as supervisor:
        command = ["sh", "-c", "trap '' TERM; echo up; read line"]
        deaf = supervisor.start("deaf", command, RestartPolicy(may_be_killed=may_be_killed))
        deaf.stdout.readline()
    assert (deaf.poll() == -signal.SIGKILL) == may_be_killed
    deaf.communicate(b"\n")


def test_a_process_ends_when_its_supervisor_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"up\n"
        parent.kill()
        began = time.monotonic()
        parent.stdout.read()  # the child holds the pipe for as long as it lives
    assert time.monotonic() - began < 50


def test_a_process_whose_starter_is_gone_never_begins():
    assert subprocess.check_output(tied(["echo", "begun"])) == b"begun\n"
    under_another_parent = ["timeout", "60", *tied(["echo", "begun"])]
    assert subprocess.run(under_another_parent, capture_output=True).stdout == b""


def test_a_process_imports_nothing_from_its_folder(tmp_path):
    (tmp_path / "this.py").write_text("raise SystemExit('imported')")
    assert subprocess.run([*PYTHON, "this"], cwd=tmp_path, capture_output=True).returncode == 0


FORKING = """
import os, signal, sys, time
from mml_core.forking import Forked

for work in (lambda: None, lambda: sys.exit(3), lambda: sys.exit("error: no"), lambda: 1 / 0):
    print(Forked("short", work).wait())
print(Forked("killed", lambda: os.kill(os.getpid(), signal.SIGKILL)).wait())
Forked("sleeper", lambda: (print("up", flush=True), time.sleep(100))).wait()
"""


def test_a_forked_child_gives_its_exit_code_has_its_name_and_ends_with_its_parent():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen([sys.executable, "-c", FORKING], **pipes) as parent:
        said = [parent.stdout.readline().strip() for _ in range(6)]
        assert said == ["0", "3", "1", "1", "-9", "up"]
        assert [child.name() for child in parent.children()] == ["sleeper"]
        parent.kill()
        errors = parent.communicate(timeout=30)[1]  # the child holds the pipes until it ends
    assert errors.startswith("error: no\n") and "ZeroDivisionError" in errors
