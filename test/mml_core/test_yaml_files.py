import pytest

from mml_core.errors import MmlError
from mml_core.yaml_files import load_yaml

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(20))


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "file.yaml").write_bytes(text.encode(encoding))
        return load_yaml(tmp_path / "file.yaml")

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_byte_order_marks_and_line_ends_change_nothing(load, encoding, newline):
    assert load(f"a:{newline}  b: é{newline}", encoding) == {"a": {"b": "é"}}


def test_keys_and_numbers_mean_what_people_mean(load):
    assert load("on: 1e-3\n7: 010\nno: true") == {"on": 0.001, "7": 10, "no": True}


def test_a_key_may_replace_a_merged_one(load):
    assert load("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n  b: 1\n  b: 2", r"file.yaml, line 3: key 'b' is repeated from line 2"),
        ("a:\n\tb: 1", "line 2: .*not tabs"),
        ("a:\xa01\nb: 2", "line 1: a no-break space"),
        ("```yaml\na: 1", "line 1: .*```"),
        ("a: [1", "line 2"),
        ("", "is empty"),
        ("- a", "holds no keys"),
        ("a: 1\n---\nb: 2", "another document"),
        ("a: !!python/object/apply:os.getcwd []", "constructor"),
        ("a: !!int x", "not valid YAML"),
        ("a: \x00", "not valid YAML"),
        ("a: &a [*a]", "contains itself"),
        pytest.param(BOMB, "expands to more than", id="aliases"),
        pytest.param("a: " + "[" * 60 + "]" * 60, "expands to more than", id="deep"),
        pytest.param("#" * 2**21, "too large", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(load, text, message):
    with pytest.raises(MmlError, match=message):
        load(text)
