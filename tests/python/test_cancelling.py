"""A run stops when another thread asks, on Ctrl-C, and at the limit on a loop's rounds."""

import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

import harness
from loop_graphs import BOOL, FLOAT, loop

pytest.importorskip("samebit._native", reason="the package is not built; run ./dev test")
import samebit  # noqa: E402
import samebit.onnxruntime as ort  # noqa: E402
from samebit.onnxruntime.capi.onnxruntime_pybind11_state import Fail, RuntimeException  # noqa: E402

pytestmark = pytest.mark.without_command

ENDLESS = 2**62
NO_LIMIT = {"loop_rounds": ENDLESS}
PATIENCE_SECONDS = 120  # Only a run that never stops uses it up.


def counter():
    """A model that adds 1 to `start`, `rounds` times."""
    body = [make_node("Add", ["count", "one"], ["next"])]
    carried, results = {"count": FLOAT}, {"still_round": BOOL, "next": FLOAT}
    node = loop(["rounds", "", "start"], ["end"], body, carried, results)
    inputs = {"rounds": (np.int64, []), "start": (np.float32, [1])}
    return harness.make_model([node], inputs, ["end"], {"one": np.ones(1, np.float32)}).SerializeToString()


def count_to(session, rounds, options=None):
    return session.run(None, {"rounds": np.array(rounds), "start": np.zeros(1, np.float32)}, options)[0][0]


class Counting(threading.Thread):
    """An endless run. It is a daemon, so that one that cannot be stopped fails its test and no more."""

    def __init__(self, session, options):
        super().__init__(daemon=True)
        self.session, self.options, self.error = session, options, None
        self.start()
        self.wait_for_progress()

    def run(self):
        try:
            count_to(self.session, ENDLESS, self.options)
        except Exception as error:
            self.error = error

    def wait_for_progress(self):
        """Returns when the thread has computed for longer than it takes to reach the loop, or has ended."""
        clock = time.pthread_getcpuclockid(self.ident)
        enough = time.clock_gettime(clock) + 0.1
        while self.is_alive() and time.clock_gettime(clock) < enough:
            time.sleep(0.01)

    def terminate(self):
        assert self.is_alive(), self.error
        self.options.terminate = True
        self.join(PATIENCE_SECONDS)
        return self.error


@pytest.mark.parametrize(("module", "exception"), [(samebit, samebit.CancelledError), (ort, Fail)])
def test_another_thread_stops_a_run_and_the_session_goes_on(module, exception):
    session, options = module.InferenceSession(counter(), limits=NO_LIMIT), module.RunOptions()
    assert type(Counting(session, options).terminate()) is exception
    with pytest.raises(exception):
        count_to(session, 3, options)
    assert count_to(session, 4) == 4
    options.terminate = False
    assert count_to(session, 5, options) == 5


def test_terminate_stops_only_the_runs_that_have_those_options():
    session = samebit.InferenceSession(counter(), threads=1, limits=NO_LIMIT)
    first, second = (Counting(session, samebit.RunOptions()) for _ in range(2))
    assert isinstance(first.terminate(), samebit.CancelledError)
    second.wait_for_progress()
    assert isinstance(second.terminate(), samebit.CancelledError)


INTERRUPTED = """
import importlib, signal, sys, threading, time
import numpy as np

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it as ignored.
session = importlib.import_module(sys.argv[1]).InferenceSession(sys.argv[2], limits={"loop_rounds": 2**62})
feed = {"rounds": np.array(2**62), "start": np.zeros(1, np.float32)}
clock = time.pthread_getcpuclockid(threading.get_ident())

def announce():
    enough = time.clock_gettime(clock) + 0.1
    while time.clock_gettime(clock) < enough:
        time.sleep(0.01)
    print("running", flush=True)

threading.Thread(target=announce, daemon=True).start()
try:
    session.run(None, feed)
except KeyboardInterrupt:
    print("interrupted, then", session.run(None, feed | {"rounds": np.array(7)})[0][0])
"""


@pytest.mark.parametrize("module", ["samebit", "samebit.onnxruntime"])
def test_ctrl_c_raises_keyboard_interrupt_in_a_run_and_the_session_goes_on(module, tmp_path):
    (tmp_path / "model.onnx").write_bytes(counter())
    line = [sys.executable, "-c", INTERRUPTED, module, tmp_path / "model.onnx"]
    child = subprocess.Popen(line, cwd=Path(samebit.__file__).parents[1], stdout=subprocess.PIPE, text=True)
    try:
        assert child.stdout.readline() == "running\n"
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=PATIENCE_SECONDS)[0] == "interrupted, then 7.0\n"
        assert child.returncode == 0
    finally:
        child.kill()


@pytest.mark.parametrize(("module", "exception"), [(samebit, samebit.LimitError), (ort, RuntimeException)])
@pytest.mark.parametrize(
    ("limits", "most"), [(None, 100_000), ({"loop_rounds": 10}, 10), ({"loop_rounds": 100_005}, 100_005)]
)
def test_a_loop_has_as_many_rounds_as_its_limit_allows(module, exception, limits, most):
    session = module.InferenceSession(counter(), limits=limits)
    with pytest.raises(exception, match="loop_rounds"):
        count_to(session, most + 1)
    assert count_to(session, most) == most
