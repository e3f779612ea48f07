"""The life of the helper process."""

import os
import signal
import subprocess
import sys
import threading

import pytest

import framewalk
from framewalk import FramewalkError
from framewalk.runtimes.pythons import start_python
from tests.graphs import COUNTING
from tests.internals import loaded
from tests.runtimes.faking import LACKING, has_ended, until

pytestmark = pytest.mark.skipif(os.name == "nt", reason="They signal processes.")


def process_of(model):
    return loaded(model).requests.runtime.helper.process_id


def when_held(fake, stage, act):
    fake.hold(stage)
    threading.Thread(target=lambda: act(until(lambda: fake.held(stage))), daemon=True).start()


def test_it_starts_when_needed_serves_every_run_and_ends_with_the_model(fake):
    model = framewalk.load(fake.write(LACKING), kernels="missing")
    model.run(["negate"], {"x": 1})
    assert process_of(model) is None
    model.run(["out"], {"x": 1})
    first = process_of(model)
    model.run(["module"], {"x": 1})
    assert process_of(model) == first and not has_ended(first)
    del model
    until(lambda: has_ended(first))


@pytest.mark.parametrize("stage", ["starting", "computing"])
def test_its_death_is_a_fault_on_one_node(fake, stage):
    model = framewalk.load(fake.write(LACKING), kernels="missing")
    when_held(fake, stage, lambda process: os.kill(process, signal.SIGKILL))
    with pytest.raises(FramewalkError, match=r"signal 9.*said: A runtime may") as caught:
        model.run(["out"], {"x": 1})
    assert caught.value.node == "module"
    fake.release(stage)
    assert model.run(["out"], {"x": 1}) == [0]


def test_a_death_between_steps_is_a_fault_and_one_between_runs_is_not(fake):
    model = framewalk.load(fake.write(COUNTING), kernels="tensorflow")

    def kill():
        process = loaded(model).requests.runtime.helper._child.process
        process.kill()
        process.wait()

    debugger = model.debug(["exit"], {"n": 3})
    debugger.add_breakpoint("add")
    debugger.resume()
    kill()
    debugger.resume()
    assert debugger.fault.node == "add" and "signal 9" in debugger.fault.message
    assert model.run(["exit"], {"n": 3}) == [3]
    kill()
    assert model.run(["exit"], {"n": 3}) == [3]


@pytest.mark.parametrize("stage", ["starting", "computing"])
def test_a_pause_does_not_wait_for_it_and_the_run_goes_on(fake, stage):
    model = framewalk.load(fake.write(LACKING), kernels="missing")
    debugger = model.debug(["out"], {"x": 1})
    when_held(fake, stage, lambda _: debugger.pause())
    debugger.resume()
    assert debugger.node == "negate" and not debugger.at_end
    first = fake.held(stage)
    fake.release(stage)
    debugger.resume()
    assert debugger.results() == [0]
    assert (process_of(model) == first) == (stage == "starting")


def test_ctrl_c_ends_an_op_and_its_answer_is_not_taken_for_the_next(fake):
    model = framewalk.load(fake.write(LACKING), kernels="missing")
    when_held(fake, "computing", lambda _: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        model.run(["module"], {"x": 1})
    until(lambda: has_ended(fake.held("computing")))
    fake.release("computing")
    assert model.run(["module"], {"x": 2}) == [-2]


@pytest.mark.parametrize("stage", ["starting", "computing"])
def test_it_ends_when_the_program_is_killed(fake, stage):
    program = f"""
import framewalk
from framewalk.runtimes import tensorflow
tensorflow.SCRIPT = {str(sys.modules["framewalk.runtimes.tensorflow"].SCRIPT)!r}
framewalk.load({str(fake.write(LACKING))!r}, kernels="missing").run(["out"], {{"x": 1}})
"""
    fake.hold(stage)
    with subprocess.Popen([sys.executable, "-c", program]) as parent:
        helper = until(lambda: fake.held(stage))
        parent.kill()
    until(lambda: has_ended(helper))


def test_own_kernels_never_import_it():
    program = "import sys, framewalk; assert 'framewalk.runtimes.helper' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_onnx_runtime_is_told_to_send_no_telemetry(tmp_path, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    program = "import os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    with (tmp_path / "log").open("wb") as log:
        start_python([sys.executable, "-c", program], tmp_path, log).wait()
    assert (tmp_path / "log").read_text() == "1\n"
