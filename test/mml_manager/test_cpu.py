import subprocess
import sys
import time

import pytest

from mml_manager.cpu.free_cores import TICKS_IN_A_SECOND, FreeCores
from mml_manager.cpu.meter import LocalProcess

SPIN = "import time\nwhile time.process_time() < 0.3: pass\nprint(flush=True); input()"


def test_a_local_process_gives_its_cpu_time_and_keeps_it_after_its_end():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SPIN], **pipes) as child:
        child.stdout.readline()
        process = LocalProcess(child.pid)
        time.sleep(0.05)
        assert 0.3 <= process.cpu_seconds() < 0.32
        assert process.queued_seconds() > 0
        child.communicate(b"\n")
    assert 0.3 <= process.cpu_seconds() < 0.32
    assert process.queued_seconds() == 0


def version_1(quota, used):
    files = {"cpu.cfs_quota_us": quota and int(quota * 1e5), "cpu.cfs_period_us": 100000}
    files = {f"cpu/robot/{name}": value or -1 for name, value in files.items()}
    return {**files, "cpuacct/robot/cpuacct.usage": int(used * 1e9)}


def version_2(quota, used):
    limit = f"{int(quota * 1e5) if quota else 'max'} 100000"
    return {"robot/cpu.max": limit, "robot/cpu.stat": f"usage_usec {int(used * 1e6)}\nuser_usec 1"}


@pytest.mark.parametrize(
    ("groups", "files"),
    [("3:cpu,cpuacct:/robot/arbiter\n0::/", version_1), ("0::/robot/arbiter", version_2)],
)
@pytest.mark.parametrize(("quota", "free"), [(None, 1.25), (4, 1.25), (1, 0.4), (0.5, 0)])
def test_free_cores_are_those_of_the_affinity_within_any_quota_above(
    tmp_path, monkeypatch, groups, files, quota, free
):
    def write(seconds):
        idle = [int(share * seconds * TICKS_IN_A_SECOND) for share in (1, 0.25, 1)]
        stat = [f"cpu{core} 1 2 3 {ticks} 0 0" for core, ticks in enumerate(idle)]
        found = {f"sys/fs/cgroup/{name}": v for name, v in files(quota, 0.6 * seconds).items()}
        found |= {"proc/self/cgroup": groups, "proc/stat": "\n".join(["cpu 1 2 3 4 5", *stat])}
        for name, value in found.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(value))

    monkeypatch.setattr("os.sched_getaffinity", lambda _: {1, 2})
    write(100)
    free_cores = FreeCores(tmp_path, iter([100, 104]).__next__)
    write(104)
    assert free_cores() == pytest.approx(free)
