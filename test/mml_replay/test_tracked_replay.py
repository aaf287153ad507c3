from array import array
from contextlib import closing

import cv2
import numpy as np
import pytest
import yaml
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image, RegionOfInterest

from mml_replay.budgeted_run import FootageRun
from mml_replay.footage import Footage
from mml_replay.plans import plan_for
from mml_ros.bags.writer import BagWriter
from world_bridges.bag.reader import Bag

THING = cv2.resize(np.random.default_rng(0).integers(60, 255, (6, 6), np.uint8), (40, 40))


def left_at(number):
    return 20 + 3 * min(number, 50)


def test_a_replay_tracks_between_runs_and_rests_as_the_arbiter_would(tmp_path):
    with closing(BagWriter(tmp_path / "bag", {})) as bag:
        camera = bag.add_topic("/camera", "sensor_msgs/msg/Image")
        found = bag.add_topic("/found", "sensor_msgs/msg/RegionOfInterest")
        for number in range(120):
            pixels, left, now = np.zeros((80, 320), np.uint8), left_at(number), 10**8 * (number + 1)
            pixels[20:60, left : left + 40] = THING
            image = Image(height=80, width=320, step=320, encoding="mono8")
            image.data = array("B", pixels.tobytes())
            bag.write(camera, now, serialize_message(image))
            box = RegionOfInterest(x_offset=left, y_offset=20, width=40, height=40)
            bag.write(found, now + 2 * 10**7, serialize_message(box))
    module = {"input": "/camera", "output": "/in", "done": "/found", "tracked": "/tracked"}
    keys = {"resources": {"cpu": {"budget": 0.02, "modules": {"thing": module}}}}
    (tmp_path / "a.yaml").write_text(yaml.safe_dump({"arbiter": {"ros__parameters": keys}}))
    with Bag(tmp_path / "bag") as bag:
        footage = Footage(bag)
        plan = plan_for(footage, tmp_path / "a.yaml", None, None)
        run = FootageRun(footage.steps(plan.sources.values()), plan.sources, footage.radius, plan)
        moments = list(run.moments())
    assert 1 < sum(len(moment.granted) for moment in moments[:80]) <= 7
    assert not any(moment.granted for moment in moments[80:])
    for number, moment in list(enumerate(moments))[1:]:
        (thing,) = moment.memory
        assert thing.x == pytest.approx(left_at(number - 1) + 20, abs=3.5)  # it stops abruptly
