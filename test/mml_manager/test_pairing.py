import random
import struct

import pytest

from mml_manager.pairing import Calibrations, Sets, Stamped, restamped, stamp_of

MS, PERIOD = 10**6, 33 * 10**6


def info(stamp, focal=0):
    return restamped(b"\0\1\0\0" + bytes(8) + struct.pack("<q", focal), stamp)


def sets_of(streams, slop=None, lags=(0, 0, 0)):
    """The stamps of the sets, when each stream arrives with its lag."""
    sets = Sets(len(streams), slop)
    arrivals = sorted((s + lags[i], i, s) for i, stream in enumerate(streams) for s in stream)
    found = (sets.add(index, Stamped(stamp, None)) for _, index, stamp in arrivals)
    return [tuple(each.stamp for each in one) for one in found if one]


@pytest.mark.parametrize("slop", [None, 0.0, 0.02])
@pytest.mark.parametrize("seed", range(10))
def test_equal_stamps_are_joined_whatever_is_late_or_lost(seed, slop):
    draw = random.Random(seed)
    stamps = [n * PERIOD + draw.randrange(MS) for n in range(200)]
    streams = [stamps[:4] + [s for s in stamps[4:] if draw.random() < 0.7] for _ in range(3)]
    lags = [draw.randrange(200 * MS) for _ in streams]
    common = sorted(set.intersection(*map(set, streams)))
    assert sets_of(streams, slop, lags) == [(stamp,) * 3 for stamp in common]


@pytest.mark.parametrize("slop", [None, 0.02, 0.1])
@pytest.mark.parametrize("offset", [-9 * MS, 4 * MS])
@pytest.mark.parametrize("lags", [(0, 80 * MS), (80 * MS, 0), (0, 0)])
def test_nearly_equal_stamps_are_joined_with_the_nearest(slop, offset, lags):
    colour = [n * PERIOD for n in range(1, 101)]
    found = sets_of([colour, [stamp + offset for stamp in colour]], slop, lags)
    assert len(found) >= 99
    assert {depth - colour for colour, depth in found} == {offset}


def test_stamps_further_apart_than_the_slop_make_no_set():
    colour = [n * PERIOD for n in range(100)]
    assert sets_of([colour, [stamp + 5 * MS for stamp in colour]], slop=0.005) == []


@pytest.mark.parametrize("order", [1, -1])
def test_a_slow_input_sets_the_rate(order):
    frames, scans = range(0, 10_000 * MS, PERIOD), range(7 * MS, 9_900 * MS, 100 * MS)
    found = sets_of([frames, scans][::order])
    assert len(found) >= len(scans) - 3
    assert max(abs(a - b) for a, b in found) <= PERIOD / 2


def test_sets_go_on_when_time_jumps_back():
    sets, stamps = Sets(2), [*range(50, 60), *range(10)]
    found = [sets.add(index, Stamped(n * PERIOD, n)) for n in stamps for index in (0, 1)]
    assert [[each.message for each in one] for one in found if one] == [[n, n] for n in stamps]


def calibrated(infos, lag, frames=60):
    """By frame, the number of the `camera_info` that it got. `infos` has their stamps."""
    calibrations, ready = Calibrations(), []
    events = [(n * PERIOD, n, None) for n in range(frames)]
    events += [(n * PERIOD + lag, n, info(stamp, n)) for n, stamp in infos.items()]
    for _, n, data in sorted(events, key=lambda event: event[0]):
        image = Stamped(n * PERIOD, n)
        ready += calibrations.add_info(data) if data else calibrations.add_image(image, bool(infos))
    assert all(each.info is None or stamp_of(each.info) == each.stamp for each in ready)
    return {e.image: e.info and struct.unpack_from("<q", e.info, 12)[0] for e in ready}


@pytest.mark.parametrize("lag", [-3 * PERIOD, -MS, MS, 2 * PERIOD + MS])
def test_a_frame_gets_its_own_camera_info_whichever_comes_first(lag):
    assert calibrated({n: n * PERIOD for n in range(60)}, lag) == {n: n for n in range(60)}


def test_a_frame_whose_camera_info_is_lost_gets_the_one_before():
    got = calibrated({n: n * PERIOD for n in range(60) if n != 30}, MS)
    assert got == {**{n: n for n in range(60)}, 30: 29}


@pytest.mark.parametrize("stamp", [0, 5, 10**18])
def test_a_latched_camera_info_serves_every_frame(stamp):
    assert calibrated({0: stamp}, MS) == dict.fromkeys(range(60), 0)


def test_frames_go_on_when_camera_info_stops_or_never_came():
    assert len(calibrated({n: n * PERIOD for n in range(20)}, MS)) == 60
    assert calibrated({}, 0) == dict.fromkeys(range(60))


def test_a_stamp_is_read_and_written_in_the_messages_byte_order():
    big = b"\0\0\0\0" + struct.pack(">iI", 3, 4) + b"rest"
    assert stamp_of(big) == 3 * 10**9 + 4
    assert restamped(big, 10**9 + 2) == b"\0\0\0\0" + struct.pack(">iI", 1, 2) + b"rest"


@pytest.mark.parametrize("garbled", [10**18, (2**31 - 1) * 10**9 + 2**32 - 1])
def test_a_frame_with_a_wrong_stamp_holds_up_no_other(garbled):
    calibrations = Calibrations()
    for n in range(40):
        if n == 20:
            calibrations.add_image(Stamped(garbled, "garbled"), True)
        ready = calibrations.add_image(Stamped(n * PERIOD, n), True)
        ready += calibrations.add_info(info(n * PERIOD))
        assert [each.image for each in ready] == [n]
    assert stamp_of(info(garbled)) == garbled
