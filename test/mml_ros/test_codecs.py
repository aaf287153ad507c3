from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message

from mml_core import icub
from mml_core.geometry import Lens
from mml_core.graph import Carries
from mml_core.records import Drive, Frame, Observation, Odometry, ProtoObject, Request, Tick
from mml_ros.codecs import CODECS, to_stamp
from mml_ros.publishing import memory_markers
from mml_ros.repeats import LastMessage

real = st.floats(-1e6, 1e6) | st.integers(-9, 9)
whole = st.integers(-1, 2**31 - 1)
point = st.tuples(real, real, real)
seen = (real, real, real, whole, real, real, whole)

VALUES = {
    Carries.TICK: st.builds(Tick, st.integers(0, 10**7).map(lambda n: n / 2), st.booleans()),
    Carries.JOINTS: st.dictionaries(st.sampled_from(["neck", "eye"]), real),
    Carries.POINT: st.none() | point,
    Carries.REQUEST: st.builds(Request, real, st.none() | point),
    Carries.OBSERVATIONS: st.none() | st.lists(st.builds(Observation, *seen), max_size=3),
    Carries.MEMORY: st.lists(
        st.builds(ProtoObject, *seen, whole, whole, whole, real, real), max_size=3
    ),
    Carries.NUMBER: st.none() | real,
    Carries.TEXT: st.sampled_from([None, "success", "zoë"]),
    Carries.DRIVE: st.none() | st.builds(Drive, real, real),
    Carries.ODOMETRY: st.builds(Odometry.at, real, real, real | st.sampled_from([np.pi, -np.pi])),
}


def over_the_wire(carries, value):
    messages = CODECS[carries]().encode(value, to_stamp(1.5))
    arrived = [deserialize_message(serialize_message(m), type(m)) for m in messages]
    return CODECS[carries]().decode(*arrived)


@pytest.mark.parametrize("carries", VALUES)
@given(data=st.data())
def test_a_record_arrives_exactly(carries, data):
    value = data.draw(VALUES[carries])
    assert over_the_wire(carries, value) == value


@pytest.mark.parametrize("carries", VALUES)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(data=st.data())
def test_records_arrive_exactly_whatever_repeats(carries, data):
    few = data.draw(st.lists(VALUES[carries], min_size=1, max_size=3))
    codec = CODECS[carries]()
    readers = [LastMessage(kind) for _, kind in codec.wires]
    for step, value in enumerate(data.draw(st.lists(st.sampled_from(few), max_size=8))):
        arrived = [
            last.read(
                serialize_message(sent), partial(deserialize_message, message_type=type(sent))
            )
            for last, sent in zip(readers, codec.encode(value, to_stamp(step)), strict=True)
        ]
        assert codec.decode(*arrived) == value


def test_a_new_stamp_alone_builds_no_message_and_damage_is_still_found():
    kind = CODECS[Carries.POINT].wires[0][1]
    last, read = LastMessage(kind), partial(deserialize_message, message_type=kind)
    data = serialize_message(kind())
    first = last.read(data, read)
    assert last.read(data[:4] + bytes(range(8)) + data[12:], read) is first
    for _ in range(2):
        with pytest.raises(RuntimeError):
            last.read(data[:-9], read)
    assert last.read(data, read) is first


def test_a_frame_and_its_camera_arrive_exactly():
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 3), dtype=np.uint8)
    assert np.array_equal(over_the_wire(Carries.FRAME, Frame(lambda: pixels)).pixels, pixels)
    camera = icub.eye_camera(icub.fixate((0.4, 0.1, 0.7)), Lens.with_view(7, 5, 55))
    arrived = over_the_wire(Carries.CAMERA, camera)
    assert (arrived.lens, arrived.position, arrived.ahead) == (
        camera.lens,
        camera.position,
        camera.ahead,
    )


def test_markers_replace_the_last_ones_and_fade_with_age():
    memory = [ProtoObject(1, 2, 3, 0, 120.0, 0.0, 0, number, 10 * number, 0) for number in (0, 1)]
    clear, fresh, old = memory_markers(memory, to_stamp(0)).markers
    assert clear.action == clear.DELETEALL
    assert (fresh.pose.position.y, fresh.color.r, fresh.color.g) == (2, 0, pytest.approx(0.9))
    assert (fresh.color.a, old.color.a) == (1, 0.5)
