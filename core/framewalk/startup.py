"""Readies a model for its first run, by restoring its variables and filling its tables."""

from framewalk.engine.machine import Machine
from framewalk.engine.request import Requests
from framewalk.engine.state import Sandbox, State
from framewalk.formats.model_file import ModelFile


def loaded_state(file: ModelFile, requests: Requests) -> State:
    state = State()
    sandbox = Sandbox(file.path and file.path.parent)
    for run in file.startup:
        machine = Machine(requests.make((), run.feeds, run.targets), state, sandbox)
        machine.advance()
        machine.results()
    return state
