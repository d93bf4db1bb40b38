import os
import signal
import time

import pytest


def answer():
    if os.environ.get("PLANT") == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if os.environ.get("PLANT") == "hang":
        time.sleep(600)
    return 41 if os.environ.get("PLANT") == "assertion" else 42


def test_environment_is_the_tests_own():
    assert "PYTEST_PLUGINS" not in os.environ and "/gpu-run-" not in os.environ.get("PYTHONPATH", "")


def test_planted():
    assert answer() == 42


@pytest.mark.skip(reason="no GPU")
def test_skipped():
    assert answer() == 0


@pytest.mark.parametrize("number", range(40))
def test_many(number):
    assert number >= 0
