"""Makes video.gif: `python docs/images/video_film.py CLIP DETECTOR FILE`.

It plays one clip as `mml bench video` does, through `default` and through a throttle that gets the
same CPU. The README's clip is one-by-one-person-detection.mp4 of Intel's sample videos.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from mml_bench.benches._video_detectors import detector_from
from mml_bench.benches._video_methods import arbitrated, peer
from mml_bench.benches._video_scenes import RATE, Scene, frames_of, shot_of
from mml_bench.benches._video_scores import Judge
from mml_bench.benches.video import COST

PLAYED, FILMED = slice(0, 300), range(175, 255)
INTERVAL = 3  # the budget of a site of five cameras that may each run in one frame of 15
SIZE = (320, 180)
COLOURS = {"throttle": (0, 140, 255), "mml_attention": (80, 255, 0)}

clip, model, target = map(Path, sys.argv[1:])
frames, detect = list(frames_of(clip))[PLAYED], detector_from(model)
size = frames[0].shape[1], frames[0].shape[0]
scene = Scene(clip.name, clip.name, "fixed", size, [shot_of(frame, detect) for frame in frames])
judge, (ours,) = Judge(scene), arbitrated([scene], INTERVAL, "default")
cores = judge.tally(*ours).cores(COST)
plays = {"throttle": peer(scene, COST * RATE / cores, 0.0, 0.0, False), "mml_attention": ours}
for name, played in plays.items():
    tally = judge.tally(*played)
    print(f"{name}: F1 {tally.f1:.2f} on {tally.cores(COST):.3f} cores")


def panel(name, number):
    pixels = cv2.resize(frames[number], SIZE, interpolation=cv2.INTER_AREA)
    pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) & 0xF0, cv2.COLOR_GRAY2BGR)
    for box, _ in plays[name].held[number]:
        left, top, right, bottom = (round(edge * SIZE[0] / size[0]) for edge in box)
        cv2.rectangle(pixels, (left, top), (right, bottom), COLOURS[name], 2)
    title = np.zeros((22, SIZE[0], 3), np.uint8)
    cv2.putText(title, f"{name}, {cores:.1%} of a core", (4, 15), 0, 0.45, COLOURS[name])
    return np.vstack([title, pixels])


pictures = [
    Image.fromarray(np.hstack([panel(name, number) for name in plays])[..., ::-1])
    for number in FILMED
]
pictures[0].save(target, save_all=True, append_images=pictures[1:], duration=1000 // RATE, loop=0)
