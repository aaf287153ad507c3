"""The detectors of the video bench. Each takes BGR pixels and runs on one thread."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mml_core.errors import MmlError
from scene_memory.detections import Detection
from scene_memory.flow import Pixels

Detector = Callable[[Pixels], list[Detection]]

SAME_THING = 0.5  # the overlap above which only the better of two boxes stays


def detector_from(model: Path | None) -> Detector:
    """NanoDet-m from ncnn's .param file, FastestDet from its .onnx file, or else OpenCV's HOG."""
    cv2.setNumThreads(0)
    if model is None:
        return Hog()
    kinds: dict[str, Callable[[Path], Detector]] = {".param": NanoDet, ".onnx": FastestDet}
    if model.suffix not in kinds or not model.is_file():
        raise MmlError(f"{model} is no .param file of NanoDet-m, and no .onnx file of FastestDet")
    return kinds[model.suffix](model)


class Hog:
    """Upright people (Dalal and Triggs, 2005). Frames are enlarged, since it needs 128 pixels."""

    WIDTH = 1000

    def __init__(self) -> None:
        self._hog = cv2.HOGDescriptor()
        self._hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())

    def __call__(self, pixels: Pixels) -> list[Detection]:
        scale = self.WIDTH / pixels.shape[1]
        grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), None, fx=scale, fy=scale)
        if min(grey.shape) < max(self._hog.winSize):
            return []
        found, weights = self._hog.detectMultiScale(grey, padding=(16, 16), scale=1.12)
        boxes = np.reshape(found, (-1, 4)) / scale
        boxes[:, 2:] += boxes[:, :2]
        return _best(boxes, np.tanh(np.ravel(weights)), np.zeros(len(boxes), int))


class NanoDet:
    """The 80 classes of COCO. Each cell gives a distribution of the distance to each edge."""

    SIDE, LEAST_SCORE = 416, 0.4
    MEAN, DEVIATION = np.array([[103.53, 116.28, 123.675], [57.375, 57.12, 58.395]], np.float32)

    def __init__(self, model: Path) -> None:
        if find_spec("ncnn") is None:
            raise MmlError("NanoDet needs ncnn. Install it with: pip install ncnn")
        import ncnn

        self._ncnn, self._net = ncnn, ncnn.Net()
        self._net.opt.num_threads = 1
        weights = model.with_suffix(".bin")
        if self._net.load_param(str(model)) or self._net.load_model(str(weights)):
            raise MmlError(f"ncnn cannot load {model} with {weights}")
        if "dis_pred_stride_32" not in self._net.output_names():
            raise MmlError(f"{model} is not NanoDet-m")

    def __call__(self, pixels: Pixels) -> list[Detection]:
        scale = self.SIDE / max(pixels.shape[:2])
        small = cv2.resize(pixels, None, fx=scale, fy=scale)
        height, width = small.shape[:2]
        padded = cv2.copyMakeBorder(small, 0, -height % 32, 0, -width % 32, cv2.BORDER_CONSTANT)
        planes = np.ascontiguousarray(((padded - self.MEAN) / self.DEVIATION).transpose(2, 0, 1))
        extractor, found = self._net.create_extractor(), []
        extractor.input("input.1", self._ncnn.Mat(planes).clone())
        for stride in (8, 16, 32):
            classes = np.array(extractor.extract(f"cls_pred_stride_{stride}")[1])
            cells = np.flatnonzero(classes.max(axis=1) >= self.LEAST_SCORE)
            logits = np.array(extractor.extract(f"dis_pred_stride_{stride}")[1])[cells]
            odds = np.exp(logits.reshape(-1, 4, 8))
            reach = odds @ np.arange(8) / odds.sum(axis=2)
            rows, columns = np.divmod(cells, padded.shape[1] // stride)
            centres = np.column_stack([columns, rows, columns, rows]) + 0.5
            boxes = (centres + reach * [-1, -1, 1, 1]) * stride
            boxes = np.clip(boxes, 0, [width, height] * 2) / scale
            found.append((boxes, classes[cells].max(axis=1), classes[cells].argmax(axis=1)))
        return _best(*(np.concatenate(each) for each in zip(*found, strict=True)))


class FastestDet:
    """The 80 classes of COCO. Each cell gives its confidence, a box and the classes."""

    SIDE, LEAST_SCORE = 352, 0.65

    def __init__(self, model: Path) -> None:
        try:
            self._net = cv2.dnn.readNetFromONNX(str(model))
        except cv2.error as error:
            raise MmlError(f"OpenCV cannot load {model}: {error}") from error

    def __call__(self, pixels: Pixels) -> list[Detection]:
        self._net.setInput(cv2.dnn.blobFromImage(pixels, 1 / 255, (self.SIDE, self.SIDE)))
        grid = self._net.forward()[0]
        scores = grid[0] ** 0.6 * grid[5:].max(axis=0) ** 0.4
        rows, columns = np.nonzero(scores >= self.LEAST_SCORE)
        cells = grid[:, rows, columns].T
        centres = (np.column_stack([columns, rows]) + np.tanh(cells[:, 1:3])) / grid.shape[:0:-1]
        halves = 0.5 / (1 + np.exp(-cells[:, 3:5]))
        boxes = np.clip(np.hstack([centres - halves, centres + halves]), 0, 1)
        return _best(
            boxes * (pixels.shape[1::-1] * 2), scores[rows, columns], cells[:, 5:].argmax(1)
        )


def _best(boxes: np.ndarray, scores: np.ndarray, classes: ArrayLike) -> list[Detection]:
    sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    kept = np.ravel(cv2.dnn.NMSBoxes(sized.tolist(), scores.tolist(), 0.0, SAME_THING))
    labels = np.asarray(classes)
    return [
        Detection(tuple(boxes[n].tolist()), None, str(labels[n]), float(scores[n])) for n in kept
    ]
