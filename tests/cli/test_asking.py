"""Questions at a real terminal."""

import os
import subprocess
import sys

import pytest

pty = pytest.importorskip("pty")

ORDERS = "order_id,user_id,headline,button,revenue\n" + "".join(
    f"{n + 1},u{n},{'new' if n % 2 else 'old'},{'red' if n // 2 % 2 else 'blue'},{10 + n % 7}\n"
    for n in range(80)
)


def at_a_terminal(path, typed):
    """Return the status, standard output and what the terminal showed."""
    terminal, inside = pty.openpty()
    os.write(terminal, typed.encode())
    run = [sys.executable, "-m", "bestarm", "analyze", path]
    done = subprocess.run(
        run, stdin=inside, stderr=inside, stdout=subprocess.PIPE, text=True, timeout=120
    )
    shown = os.read(terminal, 1 << 16).decode()
    os.close(inside), os.close(terminal)
    return done.returncode, done.stdout, shown


def test_each_question_is_answered_in_place(write):
    status, out, shown = at_a_terminal(
        write(ORDERS), "9\nheadline\n1\nlots\n1\nold=1000,new=1000\n"
    )
    assert status == 0 and "1,000" in out
    assert "3  --arm headline,button (each combination is an arm)" in shown
    assert "9 is none of these" in shown and "Give each arm's visitors" in shown
    assert "add --arm headline --exposed old=1000,new=1000" in shown


def test_no_answer_stops_with_the_flags(write):
    status, out, shown = at_a_terminal(write(ORDERS), "\n")
    assert (status, out) == (2, "")
    assert "Error: headline and button could each be the arm. Pass --arm headline" in shown
