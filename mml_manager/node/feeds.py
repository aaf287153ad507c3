"""What the modules of budgeted resources are sent: a frame, or a set, with its `camera_info`."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from rclpy.node import Node

from mml_manager.gate.gate import Gate
from mml_manager.node.answers import Answers
from mml_manager.node.camera_infos import InfoRelay, InfoRelays
from mml_manager.node.inlet import Inlet
from mml_manager.node.outlet import Outlet, Relayed
from mml_manager.node.topics import Reading
from mml_manager.pairing import Calibrated, Calibrations, Sets, Stamped, stamp_of
from mml_ros.images import IMAGE_TYPES
from mml_ros.stamps import STAMP_BYTES

SECONDS_WITHOUT_A_SET = 3.0
Module = tuple[str, str]  # resource and name
Parcel = list[tuple[Callable[[Any], None], Any]]  # each message of one offer, after what sends it


class Feed:
    """One module's inputs. `offer` takes each parcel, with the stamp of its first input."""

    def __init__(
        self,
        ends: list[tuple[Inlet, Outlet]],
        infos: list[InfoRelay | None],
        slop: float | None,
        offer: Callable[[Parcel, bytes | None], None],
    ) -> None:
        self.ends, self.infos = ends, infos
        self._slop, self._offer = slop, offer
        self.restart()
        for index, ((inlet, _), info) in enumerate(zip(ends, infos, strict=True)):
            inlet.listeners.append(partial(self._hear, index))
            if info:
                info.source.listeners.append(partial(self._hear_info, index))

    def restart(self) -> None:
        self._sets = Sets(len(self.ends), self._slop)
        self._unmatched: dict[int, float] = {}  # since the last set: when each input first came
        self._calibrations = [Calibrations() for _ in self.ends]
        for calibrations, info in zip(self._calibrations, self.infos, strict=True):
            if info and info.latest:  # a latched one does not come again
                calibrations.add_info(info.latest)

    def is_heard(self) -> bool:
        return all(outlet.is_heard() for _, outlet in self.ends)

    def problems(self) -> Iterator[str]:
        inlets = [inlet for inlet, _ in self.ends]
        for inlet in inlets if inlets[1:] else ():
            if inlet.type_name and not inlet.is_stamped:
                yield unstamped(inlet.topic, inlet.type_name)
        for info in filter(None, self.infos):
            yield from info.problems()

    def warnings(self) -> Iterator[str]:
        for info in filter(None, self.infos):
            if info.is_heard and not info.latest and not info.is_new:
                state = "nothing comes on" if info.source.published else "nobody publishes"
                yield f"{state} {info.source.topic}, so {info.topic} gets nothing"
        since = min(self._unmatched.values(), default=time.monotonic())
        if time.monotonic() > since + SECONDS_WITHOUT_A_SET:
            topics = [inlet.topic for inlet, _ in self.ends]
            silent = [topic for index, topic in enumerate(topics) if index not in self._unmatched]
            cause = "their stamps are too far apart. Check their clocks, and `slop`"
            yield (
                f"{' and '.join(topics)} make no set: "
                + (f"nothing comes on {' and '.join(silent)}" if silent else cause)
            )

    def _hear(self, index: int, data: bytes) -> None:
        (inlet, outlet), info = self.ends[index], self.infos[index]
        relayed: Relayed = inlet.type_name, data
        if info and info.is_heard and inlet.type_name in IMAGE_TYPES:
            image = Stamped(stamp_of(data), relayed)
            self._take(index, self._calibrations[index].add_image(image, info.is_coming))
        elif len(self.ends) == 1:
            self._offer([(outlet.send, relayed)], inlet.stamp(data))
        elif inlet.is_stamped:
            self._take(index, [Calibrated(stamp_of(data), relayed, None)])

    def _hear_info(self, index: int, data: bytes) -> None:
        self._take(index, self._calibrations[index].add_info(data))

    def _take(self, index: int, ready: list[Calibrated]) -> None:
        relay, outlet = self.infos[index], self.ends[index][1]
        for stamp, relayed, info in ready:
            # The calibration goes first, for nodes that use the latest without a synchroniser.
            parcel: Parcel = [(relay.send, info)] if relay and info else []
            self._unmatched.setdefault(index, time.monotonic())
            if found := self._sets.add(index, Stamped(stamp, [*parcel, (outlet.send, relayed)])):
                self._unmatched.clear()
                _, (_, first) = found[0].message[-1]
                # So do the other inputs, for nodes that work when the first one comes.
                whole = [part for each in reversed(found) for part in each.message]
                self._offer(whole, first[STAMP_BYTES])


def unstamped(topic: str, kind: str) -> str:
    return f"{topic} cannot be in a set, since a {kind} does not start with a header"


class Feeds:
    """Offers each module's inputs to the gate, and reads them only while they have a listener.

    Args:
        inlet_of: Every topic that the file makes the arbiter read.
        outlets: By resource, then by `Reading.outlet`.
        answers: Those of the modules that have any. A tracked topic needs the frames too.
    """

    def __init__(
        self,
        node: Node,
        gate: Gate,
        inlet_of: Mapping[Reading, Inlet],
        outlets: Mapping[str, Mapping[str, Outlet]],
        answers: Mapping[Module, Answers],
    ) -> None:
        self._gate, self._answers = gate, answers
        ends: dict[Module, list[tuple[Inlet, Outlet]]] = {}
        for at, inlet in inlet_of.items():
            if at.is_input:
                outlet = outlets[at.resource][at.outlet]
                ends.setdefault((at.resource, at.name), []).append((inlet, outlet))
        taken = {inlet.topic for inlet in inlet_of.values()}
        taken |= {outlet.topic for each in outlets.values() for outlet in each.values()}
        self.infos = InfoRelays(node, gate.config.shadow, taken)
        self._feeds: dict[Module, Feed] = {}
        for module, own in ends.items():
            slop = gate.budgeted[module[0]].config.modules[module[1]].slop
            offer = partial(gate.offer, *module)
            self._feeds[module] = Feed(own, self.infos.beside(own), slop, offer)
        self._lazy = {inlet for at, inlet in inlet_of.items() if at.is_input}
        self._lazy -= {inlet for at, inlet in inlet_of.items() if not at.is_input}
        for inlet in self._lazy:
            inlet.set_needed(False)
        for budgeted in gate.budgeted.values():
            budgeted.relay = _deliver
            budgeted.absent = set(budgeted.modules)

    def follow_graph(self) -> Iterator[None]:
        for source in self.infos.sources.values():
            source.follow_graph()
            yield None
        for relay in self.infos.relays.values():
            relay.follow_graph()
            yield None

    def follow_listeners(self) -> list[Inlet]:
        """Returns the inlets that have just become needed."""
        needed: set[Inlet] = set()
        for relay in self.infos.relays.values():
            relay.follow_listeners()
            needed |= {relay.source} if relay.is_heard else set()
        for module, feed in self._feeds.items():
            budgeted, name = self._gate.budgeted[module[0]], module[1]
            if feed.is_heard():
                needed |= {inlet for inlet, _ in feed.ends}
                if name in budgeted.absent:
                    budgeted.absent.discard(name)
                    budgeted.withdraw(name)
                    feed.restart()
            else:
                if name not in budgeted.absent:
                    feed.restart()
                budgeted.absent.add(name)
                needed |= {feed.ends[0][0]} if self._is_tracked(module) else set()
        inlets = (*self.infos.sources.values(), *self._lazy)
        woken = [inlet for inlet in inlets if inlet in needed and not inlet.needed]
        for inlet in inlets:
            inlet.set_needed(inlet in needed)
        return woken

    def errors(self, resource: str) -> list[str]:
        return list(dict.fromkeys(text for feed in self._of(resource) for text in feed.problems()))

    def warnings(self, resource: str) -> list[str]:
        heard = (feed for feed in self._of(resource) if feed.is_heard())
        return list(dict.fromkeys(text for feed in heard for text in feed.warnings()))

    def _of(self, resource: str) -> Iterator[Feed]:
        return (feed for module, feed in self._feeds.items() if module[0] == resource)

    def _is_tracked(self, module: Module) -> bool:
        answers = self._answers.get(module)
        outlets = (answers.tracked, answers.tracks) if answers else ()
        return any(outlet and outlet.is_heard() for outlet in outlets)


def _deliver(_module: str, parcel: Parcel) -> None:
    for send, message in parcel:
        send(message)
