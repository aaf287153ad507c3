import pytest

from mml_core.errors import MmlError
from mml_core.graph import Carries, DirectLoop, Node, Part, Topic, check_wiring, delayed_inputs

COUNT, ECHO = Topic("count", Carries.NUMBER), Topic("echo", Carries.NUMBER)


class Scripted(Part):
    def __init__(self, answer):
        self.answer, self.heard, self.closed = answer, [], False

    def step(self, *inputs):
        self.heard.append(inputs)
        return self.answer(len(self.heard))

    def close(self):
        self.closed = True


def test_an_input_from_a_later_part_is_one_step_old():
    first, second = Scripted(lambda n: [n]), Scripted(lambda n: [10 * n])
    nodes = [
        Node("a", lambda: first, [ECHO], [COUNT]),
        Node("b", lambda: second, [[COUNT]], [ECHO]),
    ]
    with DirectLoop(nodes) as loop:
        loop.run(lambda: loop[COUNT] == 3)
    assert first.heard == [(None,), (10,), (20,)]
    assert second.heard == [([1],), ([2],), ([3],)]
    assert [delayed_inputs(nodes, node) for node in nodes] == [{ECHO}, set()]
    assert first.closed and second.closed


def test_parts_already_built_are_closed_when_a_later_one_fails_to_build():
    built = Scripted(lambda n: [n])
    with pytest.raises(ZeroDivisionError):
        DirectLoop([Node("a", lambda: built, [], [COUNT]), Node("b", lambda: 1 / 0, [], [ECHO])])
    assert built.closed


def test_a_missing_answer_is_an_error():
    with pytest.raises(TypeError, match="one value for each"):
        DirectLoop([Node("a", lambda: Scripted(lambda n: []), [], [COUNT])]).step()


def test_names_that_ros_would_spell_alike_are_refused():
    with pytest.raises(MmlError, match="Two nodes are called 'a_b'"):
        check_wiring([Node(name, Scripted, [], []) for name in ("a_b", "a-b")])
