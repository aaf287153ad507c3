"""Gives back, step by step, the values that a `Recorder` took."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Carries, Topic
from mml_ros.codecs import CODECS, wires_of
from mml_ros.repeats import LastMessage
from world_bridges.bag.reader import Bag, decompressed, deserialize
from world_bridges.bag.recorder import recorded_name
from world_bridges.world import Signals


def recorded_steps(bag: Bag, wanted: Iterable[Topic]) -> Iterator[Signals]:
    """The tick and each wanted topic's value, for every step that was recorded whole."""
    read = dict.fromkeys([topics.TICK, *wanted])
    decoders = [
        (topic, CODECS[topic.carries]().decode, [recorded_name(n) for n, _ in wires_of(topic)])
        for topic in read
    ]
    last = {recorded_name(n): LastMessage(kind) for topic in read for n, kind in wires_of(topic)}
    tick = recorded_name(topics.TICK.name)
    for _, messages in groupby(bag.messages(last.keys()), key=itemgetter(1)):
        try:
            arrived = {
                stream.topic: last[stream.topic].read(
                    decompressed(data), partial(deserialize, stream)
                )
                for stream, _, data in messages
            }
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
