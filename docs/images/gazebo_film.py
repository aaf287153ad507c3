"""Makes gazebo.gif: `.robots/bin/python docs/images/gazebo_film.py FILE`.

It shows the first epochs of `mml bench gazebo-reaching` for `mml` and seed 0.
"""

import sys
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from mml_bench.benches._methods import settings_for
from mml_bench.benches._transfer import learned_in_embedded
from mml_bench.benches.reaching import EPOCHS
from mml_bringup.scenarios import describe
from mml_bringup.scenarios.reaching import Parameters, draw_setup
from mml_core import topics
from mml_core.geometry import Lens
from mml_core.graph import DirectLoop
from mml_core.records import Pixels
from world_bridges.gazebo.icub_world import GazeboICub
from world_bridges.gazebo.stage import ONLOOKER, Onlooker
from world_bridges.tabletop import Tabletop

SEED, FILMED_EPOCHS = 0, 3
SIZE = (400, 300)
VIEW = Onlooker(Lens.with_view(800, 600, 42), (0.75, 1.35, 1.3), (0.36, 0.03, 0.76))


def captioned(pixels: Pixels, caption: str) -> Pixels:
    picture = cv2.resize(pixels, SIZE, interpolation=cv2.INTER_AREA)
    picture = cv2.copyMakeBorder(picture, 0, 30, 1, 1, cv2.BORDER_CONSTANT, value=(40, 40, 40))
    font, white = cv2.FONT_HERSHEY_SIMPLEX, (255, 255, 255)
    return cv2.putText(picture, caption, (10, SIZE[1] + 20), font, 0.55, white, 1, cv2.LINE_AA)


def film(path: str) -> None:
    scene = Tabletop(draw_setup(Parameters(), SEED)[0], SEED)
    scene.epoch = EPOCHS - 1
    pictures, durations, grant = [], [], None
    training = settings_for("mml", "reaching", "thesis", SEED, epochs=EPOCHS)
    with learned_in_embedded(training) as learned:
        world = GazeboICub(scene, onlooker=VIEW)
        with DirectLoop(replace(describe(learned), world=lambda: world).nodes(learned)) as loop:
            while loop[topics.EPOCHS_DONE] != FILMED_EPOCHS:
                loop.step()
                outcome = loop[topics.OUTCOME]
                epoch = f"Epoch {scene.epoch + 1}" + (f": {outcome}" if outcome else "")
                eye = "Left eye" + (f". The gaze went to: {grant}" if grant else "")
                outside = captioned(world.reading.frames[ONLOOKER], epoch)
                both = np.hstack([outside, captioned(loop[topics.FRAME].pixels, eye)])
                pictures.append(Image.fromarray(both[..., ::-1]))
                durations.append(1500 if outcome else 500)
                grant = None if outcome else loop[topics.GRANT]
    palette = Image.fromarray(np.vstack(pictures)).quantize(255, Image.Quantize.FASTOCTREE)
    first, *rest = (p.quantize(palette=palette, dither=Image.Dither.NONE) for p in pictures)
    first.save(path, save_all=True, append_images=rest, duration=durations, loop=0)


if __name__ == "__main__":
    film(sys.argv[1])
