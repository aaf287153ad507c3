import pytest

from mml_core.saved_locks import SavedLocks
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate

PAUSE = {"pause": {"topic": "/pause"}}


def test_nothing_passes_before_a_repeated_lock_is_heard(rig, gaze, cpu):
    r = rig(
        {"gaze": gaze({"a": {}}, locks=PAUSE), "cpu": cpu(1, {"b": {}}, locks=PAUSE)},
        locks_open=False,
    )
    r.asks("a")
    r.camera()
    r.every(3, lambda: [r.gate.lock(name, "pause", True) for name in ("gaze", "cpu")], start=2.9)
    assert not r.run(20).heard() and not r.ran()


@pytest.mark.parametrize(("heard_at", "opens_at"), [(1.25, 1.25), (100, 5)])
def test_a_lock_opens_when_it_is_heard_or_after_five_seconds(rig, gaze, heard_at, opens_at):
    r = rig({"gaze": gaze({"a": {}}, locks=PAUSE)}, locks_open=False)
    r.asks("a", 0.03)
    r.at(heard_at, lambda: r.gate.lock("gaze", "pause", False))
    assert r.run(6).sent[0][0] == pytest.approx(opens_at)


@pytest.mark.parametrize(("speed", "closed"), [(0.0, True), (0.1, False)])
def test_silence_counts_while_simulated_time_stands_but_not_while_it_is_slow(gaze, speed, closed):
    keys = gaze({"a": {}}, locks={"alive": {"topic": "/alive", "timeout": 1}})
    wall = 0.0
    config = Config.model_validate({"resources": {"gaze": keys}})
    gate = Gate(config, lambda: wall, lambda: 7 + speed * wall)
    gate.lock("gaze", "alive", False)
    holders = []
    for _ in range(30):
        wall += 0.1
        gate.request("gaze", "a", "go")
        gate.update()
        holders.append(gate.resources["gaze"].holder)
    assert holders[:8] == ["a"] * 8
    assert holders[11:] == [None if closed else "a"] * 19


def test_a_damaged_record_of_a_lock_still_locks(tmp_path):
    saved = SavedLocks(tmp_path)
    for topic, engaged_at in [("/a/stop", 5), ("/b", 6), ("/b", None)]:
        saved.save(topic, engaged_at)
    saved.close()
    assert (saved.engaged_at("/a/stop"), saved.engaged_at("/b")) == (5, None)
    next(tmp_path.glob("*/*")).write_bytes(b"\xff")
    assert saved.engaged_at("/a/stop") == 0


def test_an_open_lock_closes_while_its_queue_is_read(rig, cpu):
    r = rig({"cpu": cpu(1, {"b": {"cost": 0.01}}, locks=PAUSE)})
    r.camera()
    r.at(1.01, lambda: r.gate.resources["cpu"].locks.await_queue(0.5))
    assert not r.run(2).ran(1.01, 1.5) and r.ran(1.5, 1.52)
