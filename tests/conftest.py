"""Keeps the tests from depending on this computer, or on how they were started."""

import os
import signal

from framewalk.limits import TENSOR_LIMIT_SETTING

os.environ[TENSOR_LIMIT_SETTING] = "1GiB"  # and not a share of the memory
# A shell makes a background job ignore Ctrl+C, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
