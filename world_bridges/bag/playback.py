"""Gives back, step by step, the values that a `Recorder` took."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Carries, Topic
from mml_ros.codecs import CODECS, wires_of
from world_bridges.bag.reader import Bag, deserialize
from world_bridges.bag.recorder import recorded_name
from world_bridges.world import Signals


def recorded_steps(bag: Bag, wanted: Iterable[Topic]) -> Iterator[Signals]:
    """The tick and each wanted topic's value, for every step that was recorded whole."""
    decoders = [
        (topic, CODECS[topic.carries]().decode, [recorded_name(n) for n, _ in wires_of(topic)])
        for topic in dict.fromkeys([topics.TICK, *wanted])
    ]
    names = {name for _, _, wires in decoders for name in wires}
    tick = recorded_name(topics.TICK.name)
    for _, messages in groupby(bag.messages(names), key=itemgetter(1)):
        try:
            arrived = {stream.topic: deserialize(stream, data) for stream, _, data in messages}
        except MmlError as error:
            bag.problems.skip("steps", error)
            continue
        if tick not in arrived:
            continue
        try:
            step = {
                topic: decode(*[arrived[name] for name in wires])
                if wires[0] in arrived or topic == topics.FRAME
                else _empty_answer(topic)
                for topic, decode, wires in decoders
            }
        except (KeyError, AttributeError) as error:
            raise MmlError(f"{bag.path} is not as it was recorded: it lacks {error}") from error
        yield step


def _empty_answer(topic: Topic) -> Any:
    return [] if topic.carries is Carries.OBSERVATIONS else None
