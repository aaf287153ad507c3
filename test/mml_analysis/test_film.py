import json

import numpy as np

from mml_analysis.film import MOST_STEPS, Film
from mml_bringup.direct import open_loop
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.records import Frame


def test_of_an_endless_epoch_only_the_end_is_kept(tmp_path):
    with open_loop(Settings(scenario="reaching", learner="round-robin")) as loop:
        loop.step()
        tick, camera = loop[topics.TICK], loop[topics.CAMERA]
    film, frame = Film(tmp_path / "film.json"), Frame(lambda: np.zeros((4, 4, 3), np.uint8))
    for step in range(MOST_STEPS + 10):
        film.step(tick, frame, camera, [], None, None, str(step), None)
    film.step(tick, frame, camera, [], None, None, "last", "success")
    film.close()
    steps = json.loads((tmp_path / "film.json").read_text())["before"][0]["steps"]
    grants = [s["grant"] for s in steps]
    assert (len(grants), grants[0], grants[-1]) == (MOST_STEPS, "11", "last")
