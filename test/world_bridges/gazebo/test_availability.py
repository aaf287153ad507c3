import sys
from xml.etree import ElementTree

import pytest

from mml_core.errors import MmlError
from world_bridges import arena
from world_bridges.gazebo import availability
from world_bridges.gazebo.description import robot_description


def test_a_missing_gazebo_gets_one_line_that_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(availability, "PYTHON_MODULES", ("no_such_package.sim",))
    assert "make setup-robots" in availability.problem()
    assert "\n" not in availability.problem()


def test_a_missing_mesa_names_the_packages(monkeypatch, tmp_path):
    monkeypatch.setattr(availability, "PYTHON_MODULES", ())
    monkeypatch.setattr(availability, "EGL_VENDOR_FOLDERS", (tmp_path,))
    assert "libegl-mesa0 libgl1-mesa-dri" in availability.problem()
    (tmp_path / "50_mesa.json").touch()
    assert availability.problem() is None


def test_a_missing_icub_model_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "icub_models", None)
    with pytest.raises(MmlError, match="make setup-robots"):
        robot_description("icub")


def test_the_rover_is_described_without_gazebo_and_with_the_arenas_camera_mount():
    mount = ElementTree.fromstring(robot_description("rover")).find(
        "*[@name='camera_joint']/origin"
    )
    assert float(mount.get("xyz").split()[2]) == arena.CAMERA_HEIGHT
    assert float(mount.get("rpy").split()[1]) == pytest.approx(arena.CAMERA_TILT)


def test_an_unknown_robot_is_refused_with_the_choices():
    with pytest.raises(MmlError, match="icub, rover"):
        robot_description("nao")
