"""The session by itself, with no window."""

import subprocess
import sys
import threading

import numpy as np
import pytest

from framewalk import GraphBuilder
from framewalk.presentation import LoopTable
from framewalk.session import Event, Session
from framewalk.session.bundled import examples
from framewalk.session.setup import InputSource, RunSetup
from framewalk.session.workspaces import Opened
from framewalk.session.workspaces.store import WorkspaceStore
from tests.internals import loaded


def open_example(name):
    (example,) = (it for it in examples() if it.path.stem == name)
    opened = Opened.read(example.path)
    return Session(opened.model, example.setup), opened


def test_the_tutorials_hunt():
    session, _ = open_example("nan_loop")
    runs, selection = session.runs, session.selection

    runs.resume()
    assert np.isnan(session.run.now.value("water_left"))
    assert np.isnan(session.run.now.value("levels")).any(axis=1).argmax() == 11

    links = []
    selection.select("levels")
    session.ask("nan", links.extend)
    runs.seek(links[-1].position)
    loop = session.run.now.iteration.loop
    assert (selection.node, loop.number) == ("drain/speed", 11)
    assert "Sqrt(-0.022" in links[-1].text

    session.watches.set(["new_level[1]"])
    table = LoopTable(session.run, loop.visit, session.watches.expressions)
    before, after = (table.value(number, table.columns[0]) for number in (9, 10))
    assert before == pytest.approx(0.0086, abs=1e-4) and after < 0

    original, now = session.run, session.run.now
    level = now.live_output("new_level")
    session.what_if.change(level, "0", index="1")
    runs.resume()
    assert session.run.now.value("water_left") == pytest.approx(6.89, abs=0.005)
    session.what_if.switch()
    assert session.run is original and original.position == now.position


def test_the_session_needs_no_qt():
    script = "import sys, framewalk.session.workspaces; assert 'PySide6' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def counter():
    g = GraphBuilder()
    g.variable(0, name="total").assign_add(g.placeholder("int32", [], "x")).named("out")
    model = loaded(g.model())
    return Session(model, RunSetup.of_literals(["out"], {"x": "2"}))


def test_carried_variables_never_change_those_that_were_loaded():
    session = counter()
    session.inputs.set_setup(RunSetup(("out:0",), (), session.inputs.setup.inputs, {}, True))
    for expected in (2, 4):
        session.runs.resume()
        assert session.run.results() == [expected]
    assert session.compute(session.inputs.reader()()) == [6]
    assert [it.value for it in session.model.loaded_state.variables.values()] == [0]
    session.variables.reset()
    session.runs.resume()
    assert session.run.results() == [2]


def test_a_blank_input_is_asked_for_and_nothing_runs():
    session, heard = counter(), []
    session.inputs.set_source("x:0", InputSource())
    session.events.listener = lambda *event: heard.append(event)
    session.runs.resume()
    assert session.run is None and heard[-1] == (Event.INPUT_NEEDED, "x:0")


def test_another_thread_pauses_an_endless_run_which_then_raises_its_question():
    g = GraphBuilder()
    g.while_loop(lambda i: i < 1, lambda i: i * 1, [0])[0].named("out")
    session, heard = Session(loaded(g.model()), RunSetup(("out:0",))), []

    def listen(*event):
        heard.append(event)
        if event == (Event.MOVING,):
            threading.Timer(0.2, session.runs.pause).start()

    session.events.listener = listen
    session.runs.resume()
    assert not session.run.at_end and heard[-1] == (Event.STOPPED, "endless")


def test_a_saved_session_comes_back_at_its_position(tmp_path):
    session, opened = open_example("nan_loop")
    session.runs.toggle_breakpoint("drain/speed")
    session.runs.resume()
    store = WorkspaceStore(session, opened, opened.fresh.model, tmp_path)
    store.save(tmp_path / "hunt.framewalk", store.capture())

    again = Opened.read(store.path)
    later = Session(again.model)
    WorkspaceStore(later, again, store.path, tmp_path).restore(again.saved)
    assert (later.run.position, later.selection.node) == (session.run.position, "drain/speed")
