from hypothesis import given
from hypothesis import strategies as st

from mml_manager.node.copies import Copies


@given(st.sets(st.integers(1, 8)), st.randoms(), st.booleans())
def test_an_event_counts_once_and_a_state_ends_as_it_was_last_sent(lucky, random, is_state):
    queues = {"reliable": list(range(1, 9)), "best effort": sorted(lucky)}
    copies, heard = Copies(restores_order=is_state), []
    while waiting := [channel for channel, queue in queues.items() if queue]:
        number = queues[channel := random.choice(waiting)].pop(0)
        heard += [number] * copies.is_news((number, number), channel)
    assert heard[-1] == 8 if is_state else sorted(heard) == list(range(1, 9))
