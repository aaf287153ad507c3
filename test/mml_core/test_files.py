import signal

import pytest

from mml_core.errors import MmlError
from mml_core.files import load_versioned, new_folder, save_versioned, shared_file
from mml_core.interrupts import stop_requests


def test_a_failed_save_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    path = tmp_path / "kept.json"
    save_versioned(path, "thing", 1, {"value": 1})
    with pytest.raises(MmlError, match="JSON"):
        save_versioned(path, "thing", 1, {"value": float("nan")})
    monkeypatch.setattr("mml_core.files.MOST_JSON_BYTES", 1000)
    with pytest.raises(MmlError, match="could not be read again"):
        save_versioned(path, "thing", 1, {"value": "x" * 1000})
    assert load_versioned(path, "thing", 1)["value"] == 1
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_a_windows_editor_opens(tmp_path, encoding):
    path = tmp_path / "saved.json"
    path.write_text('{\r\n"format": "mml-thing", "version": 1, "name": "é"}\r\n', encoding=encoding)
    assert load_versioned(path, "thing", 1)["name"] == "é"


def test_runs_in_the_same_second_get_folders_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({new_folder(None, "reaching") for _ in range(3)}) == 3


def test_a_folder_with_results_is_refused(tmp_path):
    (tmp_path / "epochs.csv").write_text("mine")
    with pytest.raises(MmlError, match="not empty"):
        new_folder(tmp_path, "reaching")
    with pytest.raises(MmlError, match="Cannot make"):
        new_folder(tmp_path / "epochs.csv", "reaching")


def test_the_packages_own_files_are_found():
    assert shared_file("launch/reaching_while_interacting.launch.py").is_file()


def test_under_nohup_a_closed_terminal_stops_nothing():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with stop_requests() as stop:
        signal.raise_signal(signal.SIGHUP)
        assert not stop.is_set()
        signal.raise_signal(signal.SIGTERM)
        assert stop.is_set()
    signal.signal(signal.SIGHUP, before)
