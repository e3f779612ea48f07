"""What lies behind the library's public objects, for tests of the parts."""

import threading
import time

from framewalk import Model
from framewalk.cancellation import CancellationToken
from framewalk.loaded_model import LoadedModel


def cancelled(when=None):
    """A token that is cancelled already, or by another thread once `when()` holds."""
    token = CancellationToken()

    def watch():
        time.sleep(0.02)
        while not when():
            time.sleep(0.02)
        token.cancel()

    if when is None:
        token.cancel()
    else:
        threading.Thread(target=watch, daemon=True).start()
    return token


def model_from(file, writable=None):
    return Model(LoadedModel(file, writable))


def loaded(model):
    return model._loaded


def run_of(debugger):
    return debugger._run


def state_of(model):
    return model._session.variables.state
