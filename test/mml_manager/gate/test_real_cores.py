import pytest

from mml_manager.cpu.meter import Meter
from mml_manager.gate.keep_free import KeepFree


class Process:
    """For each input it computes, queues for a core, waits, answers, and computes some more."""

    pid = 1

    def __init__(self, site, name, cpu, queued=0.0, waiting=0.0, after=0.0, answers=True, **meter):
        self.cpu = self.queued = 0.0
        resource = site.gate.budgeted["cpu"]
        self.meter, relay = Meter(self, **meter), resource.relay
        resource.runs[name].measure_with(self.meter)

        def finish(stamp):
            self.cpu, self.queued = self.cpu + cpu, self.queued + queued
            if answers:
                site.gate.done("cpu", name, stamp)
            self.cpu += after

        def run(module, stamp):
            relay(module, stamp)
            if module == name:
                site.at(site.now + cpu + queued + waiting, lambda: finish(stamp))

        resource.relay = run

    def cpu_seconds(self):
        return self.cpu

    def queued_seconds(self):
        return self.queued


@pytest.mark.parametrize(
    "work",
    [
        {"cpu": 0.008, "queued": 0.1},
        {"cpu": 0.02, "after": 0.015},
        {"cpu": 0.1, "answers": False},
        {"cpu": 0.01, "waiting": 0.1, "always": True},
    ],
    ids=["on a loaded machine", "busy after its answer", "silent", "waiting, with cost: cpu"],
)
def test_modules_get_their_budget_in_cpu_time(rig, cpu, work):
    site = rig({"cpu": cpu(0.2, {name: {} for name in "abcd"})})
    processes = [Process(site, name, **work) for name in "abcd"]
    site.camera()
    site.run(60)
    assert [each.cpu / 60 for each in processes] == pytest.approx([0.05] * 4, rel=0.1)
    assert not site.gate.budgeted["cpu"].warnings(site.now)


@pytest.mark.parametrize("queued", [0, 0.02])
def test_a_module_that_mostly_waits_is_held_to_the_budget_by_its_delay(rig, cpu, queued):
    site = rig({"cpu": cpu(0.2, {"gpu": {}})})
    process = Process(site, "gpu", cpu=0.004, queued=queued, waiting=0.096 - queued)
    site.camera()
    assert site.run(60).ran()["gpu"] == pytest.approx(120, rel=0.05)
    assert process.meter.waits


def test_a_module_that_waits_and_never_answers_stays_unknown(rig, cpu):
    site = rig({"cpu": cpu(0.2, {"gpu": {}})})
    Process(site, "gpu", cpu=0.001, waiting=1.5, answers=False)
    site.camera()
    assert site.run(100).ran()["gpu"] * 1.5 <= 0.2 * 100


def test_work_between_runs_starves_nobody_and_is_noticed(rig, cpu):
    site = rig({"cpu": cpu(0.2, {"busy": {}})})
    process = Process(site, "busy", cpu=0.02)
    site.every(0.01, lambda: setattr(process, "cpu", process.cpu + 0.005))
    site.camera()
    assert site.run(60).ran(50)["busy"] > 30
    assert process.meter.uncharged_cores > 0.3


@pytest.mark.parametrize("uncharged", [1.0, 1.5])
def test_keep_free_follows_the_load_and_leaves_each_module_a_floor(rig, cpu, uncharged):
    modules = {"a": {}, "b": {}, "c": {"max_wait": 1.0}}
    site = rig({"cpu": cpu(2, modules, keep_free=0.3)})
    site.seconds = dict.fromkeys(modules, 0.04)
    keeper = KeepFree(site.gate.budgeted["cpu"], 0.3, 0.0)

    def free(start, stop):
        load = 0.5 if stop <= 20 or stop > 60 else 1.2 if stop <= 40 else 2
        return max(0, 2 - load - uncharged * 0.04 * site.ran(start, stop).total() / (stop - start))

    site.every(0.5, lambda: keeper.follow(free(site.now - 0.5, site.now), site.now), start=0.5)
    site.camera()
    assert site.run(59) and keeper.is_short
    site.run(80)
    assert not keeper.is_short
    for start in (4, 24, 64):
        assert free(start, start + 4) == pytest.approx(0.3, abs=0.1)
        assert free(start + 4, start + 15) == pytest.approx(0.3, abs=0.03)
    at_the_floor = site.ran(45, 60)
    assert min(at_the_floor[name] for name in "ab") >= 2
    assert 15 <= at_the_floor["c"] <= 20
