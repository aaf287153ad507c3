"""Joins the gate's memory to the cameras, the detectors' answers and the tracked topics."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial

import cv2
from rclpy.node import Node

from mml_core.errors import MmlError
from mml_manager.gate.config import Worker
from mml_manager.gate.gate import Gate
from mml_manager.node.answers import CLOUD, Answers
from mml_manager.node.camera import CameraInput
from mml_manager.node.inlet import Inlet
from mml_manager.node.memory_thread import MemoryThread
from mml_manager.node.outlet import Outlet
from mml_manager.node.topics import CAMERA_INFO, Reading
from mml_ros.camera_info import camera_info_topic, lens_of
from mml_ros.images import IMAGE_TYPES
from mml_ros.previews import FrameReader
from mml_ros.stamps import STAMP_BYTES
from scene_memory.track_memory import MOST_DETECTIONS

SECONDS_FOR_A_LENS = 2.0
Module = tuple[str, str]  # resource and name


class Tracking:
    def __init__(self, node: Node, gate: Gate, inlet_of: Mapping[Reading, Inlet]) -> None:
        self._node, self._gate = node, gate
        cv2.setNumThreads(0)  # on images this small, its pool costs more CPU than it saves time
        self._thread = MemoryThread(node)
        gate.in_memory = self._thread.submit
        self.answers: dict[Module, Answers] = {}
        self._cameras: dict[Module, CameraInput] = {}
        self._infos: dict[CameraInput, Inlet] = {}
        self._read = {inlet.topic for inlet in inlet_of.values()}
        # Of a module that has both, the observations say what it saw.
        for role in ("done", "observations"):
            for at, inlet in inlet_of.items():
                if at.role == role:
                    self.answers[at.resource, at.name] = self._answers_of(at, inlet)
        camera_of = cache(partial(self._camera_of, cache(FrameReader)))
        for at, inlet in inlet_of.items():
            if at.role == "input":
                self._join((at.resource, at.name), camera_of(inlet))

    def follow_graph(self) -> Iterator[None]:
        for module, answers in self.answers.items():
            if answers.tracked and answers.tracks:
                answers.tracked.follow_graph()
                camera = self._cameras[module]
                if answers.has_unmoved_places and camera not in self._infos:
                    self._read_lens(camera)
                yield None
        for camera, inlet in self._infos.items():
            inlet.set_needed(camera.inlet.needed)
            inlet.follow_graph()

    def errors(self, resource: str) -> list[str]:
        """Those of one resource, or with "" those of the whole."""
        found = [] if resource else [self._thread.failure]
        for module, answers in self._of(resource):
            found += [answers.unreadable, answers.unwritable]
            found += answers.tracked.problems if answers.tracked else []
            inlet = self._cameras[module].inlet if answers.tracked else None
            if inlet and inlet.type_name and inlet.type_name not in IMAGE_TYPES:
                found.append(f"{module[1]} cannot be tracked: {inlet.topic} carries no images")
        return [problem for problem in found if problem]

    def warnings(self, resource: str) -> list[str]:
        cameras = {camera: None for (own, _), camera in self._cameras.items() if own == resource}
        found = [warning for camera in cameras for warning in camera.warnings()]
        for module, answers in self._of(resource):
            if answers.is_crowded and answers.tracked:
                found.append(f"only the first {MOST_DETECTIONS} things of {module[1]} are tracked")
            if answers.has_unmoved_places and self._has_had_its_lens(module):
                info = camera_info_topic(self._cameras[module].inlet.topic)
                found.append(
                    f"places of {module[1]} are repeated and not moved. That needs them in view, "
                    f"in the frame of the image, and a calibration on {info}"
                )
        return found

    def close(self) -> None:
        self._thread.close()

    def _has_had_its_lens(self, module: Module) -> bool:
        """Or has waited for it in vain. It is asked for only once an answer needs it."""
        camera = self._cameras[module]
        is_late = time.monotonic() > camera.lens_asked_at + SECONDS_FOR_A_LENS
        return self.answers[module].was_read_with_lens or (is_late and camera.lens is None)

    def _of(self, resource: str) -> Iterator[tuple[Module, Answers]]:
        return (item for item in self.answers.items() if item[0][0] == resource)

    def _answers_of(self, at: Reading, inlet: Inlet) -> Answers:
        keys = self._gate.resources[at.resource].modules[at.name]
        tracked = isinstance(keys, Worker) and keys.tracked
        return Answers(
            inlet, keys.fields, bool(self._gate.config.reward.memory or keys.fields or tracked)
        )

    def _camera_of(self, reader: Callable[[], FrameReader], inlet: Inlet) -> CameraInput:
        camera = CameraInput(inlet, self._gate, self._thread, reader())
        inlet.listeners.insert(0, camera.hear)  # the memory must have a frame before it is sent
        return camera

    def _join(self, module: Module, camera: CameraInput) -> None:
        worker = self._gate.budgeted[module[0]].config.modules[module[1]]
        self._cameras[module] = camera
        camera.names.add(worker.input)
        camera.is_relied_on |= bool(worker.tracked or worker.skip_unchanged)
        if answers := self.answers.get(module):
            camera.answers[module] = answers
        if answers and worker.tracked:
            topic, shadow = self._node.resolve_topic_name(worker.tracked), self._gate.config.shadow
            if topic in self._read:
                raise MmlError(f"{worker.tracked} is remapped to {topic}, which the arbiter reads")
            answers.tracked = Outlet(self._node, topic, shadow)
            answers.tracked.sources.append(answers.inlet)
            answers.tracks = Outlet(self._node, f"{topic}/tracks", shadow, stated_type=CLOUD)
            # This runs after the listener that gives the answer to the memory.
            prepare = partial(self._prepare, module)
            answers.inlet.listeners.append(lambda _: self._thread.submit(prepare))

    def _prepare(self, module: Module) -> None:
        self.answers[module].prepare(self._gate.memory.tracks(module))

    def _read_lens(self, camera: CameraInput) -> None:
        topic = camera_info_topic(camera.inlet.topic)
        inlet = self._infos[camera] = Inlet(self._node, topic, [CAMERA_INFO], True, lambda: None)
        known, camera.lens_asked_at = b"", time.monotonic()

        def hear(data: bytes) -> None:
            nonlocal known
            if (unstamped := data[STAMP_BYTES.stop :]) != known:
                known, camera.lens = unstamped, None
                with suppress(MmlError):  # the warning of unmoved places stays
                    camera.lens = lens_of(inlet.decoded(data))

        inlet.listeners.append(hear)
