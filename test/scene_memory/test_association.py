import math

from scene_memory.detections import Detection
from scene_memory.track_memory import TrackMemory


def test_a_look_earns_what_it_corrected():
    memory = TrackMemory(radius=10)
    looks = [[(0, 0), (50, 0)], [(0, 0), (50, 0)], [(3, 4), (90, 0)], [(3, 4)], [(math.nan, 0)], []]
    answers = [[Detection(place=(x, 0, z)) for x, z in look] for look in looks]
    assert [memory.correct("a", answer, 0.0) for answer in answers] == [2, 0, 1.5, 1, 1, 0]


def test_things_with_no_place_count_as_they_appear_and_go():
    memory = TrackMemory(radius=1)
    answers = [[Detection(label=label) for label in labels] for labels in ("ab", "ba", "bc", "")]
    assert [memory.correct("a", answer, 0.0) for answer in answers] == [2, 0, 2, 2]
