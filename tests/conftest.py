"""Keeps the tests from depending on this computer, or on how they were started."""

import os
import signal

from framewalk.limits import TENSOR_LIMIT_SETTING

os.environ[TENSOR_LIMIT_SETTING] = "1GiB"  # and not a share of the memory
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the tests that call ONNX Runtime themselves
# A shell makes a background job ignore Ctrl+C, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
