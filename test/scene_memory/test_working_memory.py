import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mml_core.records import Kind, Observation, Tick
from scene_memory.working_memory import WorkingMemory

TICK = Tick(1.0, starts_epoch=False)


def red(x, y=0.0, **fields):
    return Observation(x, y, 0.0, **{"hue": 0.0, **fields})


def remember(memory, *sources):
    return memory.step(TICK, sources)[0]


def test_a_near_sighting_of_the_same_look_updates_the_proto_object():
    memory = WorkingMemory(max_age=5, gate=0.3)
    (first,) = remember(memory, [red(0.29, moving=1)])
    (second,) = remember(memory, [], [red(0.31, hue=355.0)])
    assert (second.id, second.x, second.age, second.source, second.moving) == (
        first.id,
        0.31,
        0,
        1,
        1,
    )


def test_another_hue_kind_or_place_is_another_thing():
    memory = WorkingMemory(max_age=5, gate=0.3)
    sightings = [red(0), red(0, hue=120.0), red(0, kind=Kind.PERSON), red(0.5)]
    sightings.append(Observation(0.0, 0.0, 0.0))  # no hue
    assert len(remember(memory, *([seen] for seen in sightings))) == 5


def test_two_modules_fuse_but_one_modules_two_sightings_do_not():
    assert len(remember(WorkingMemory(5, 0.3), [red(0)], [red(0.1)])) == 1
    assert len(remember(WorkingMemory(5, 0.3), [red(0), red(0.1)])) == 2


def test_things_age_and_are_forgotten_and_an_epoch_starts_empty():
    memory = WorkingMemory(max_age=2, gate=0.3)
    remember(memory, [red(0)])
    assert [[thing.age for thing in remember(memory)] for _ in range(3)] == [[1], [2], []]
    remember(memory, [red(0)])
    assert memory.step(Tick(2.0, starts_epoch=True), []) == ([],)


@given(st.lists(st.tuples(st.integers(-40, 40), st.integers(-40, 40)), unique=True), st.randoms())
def test_identities_survive_small_moves_in_any_order(cells, random):
    memory = WorkingMemory(max_age=5, gate=0.3)
    before = remember(memory, [red(x / 10, y / 10) for x, y in cells])
    moved = [red(thing.x + 0.02, thing.y - 0.02) for thing in before]
    after = remember(memory, random.sample(moved, len(moved)))
    assert [(thing.id, thing.x) for thing in after] == [(t.id, t.x + 0.02) for t in before]


@pytest.mark.parametrize("things", [5, 40, 300])
def test_in_a_crowd_the_nearest_pairs_are_matched_first(things):
    rng, memory = np.random.default_rng(things), WorkingMemory(max_age=9, gate=1.0)

    def crowd():
        return [Observation(*place) for place in rng.uniform(-2, 2, (things, 3)).tolist()]

    sources = [crowd(), crowd(), crowd()]
    expected = []
    for observations in sources:
        pairs = sorted(
            (math.dist(known, seen.position), number, place)
            for number, seen in enumerate(observations)
            for place, known in enumerate(expected)
        )
        unmatched, taken = dict(enumerate(observations)), set()
        for distance, number, place in pairs:
            if distance <= 1.0 and number in unmatched and place not in taken:
                expected[place] = unmatched.pop(number).position
                taken.add(place)
        expected += [seen.position for seen in unmatched.values()]
    (objects,) = memory.step(Tick(0.0, True), sources)
    assert [known.position for known in objects] == expected
