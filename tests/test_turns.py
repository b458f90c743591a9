"""Taking turns: only so many at once, and no hang stops the rest."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from support import until

from filterd.turns import Turns


def test_only_so_many_work_at_once():
    turns, working = Turns(2, patience=600), set()

    def work(number):
        with turns.take():
            working.add(number)
            time.sleep(0.01)
            at_once = len(working)
            working.remove(number)
        return at_once

    with ThreadPoolExecutor(8) as pool:
        assert max(pool.map(work, range(16))) <= 2


def test_a_turn_that_never_ends_only_delays_the_others():
    turns = Turns(1, patience=0.01)
    with turns.take(), turns.take() as second:
        assert second


def test_a_thread_behind_others_can_give_up():
    turns = Turns(1, patience=600)

    def wait():
        with turns.take():
            pass

    with turns.take():
        (ahead := threading.Thread(target=wait)).start()
        until(turns._first_in_line.locked)
        with turns.take(0.01) as given:
            assert not given
    ahead.join()
