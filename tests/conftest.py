"""Tests of what is too large must not depend on this computer's memory, nor fill it."""

import os

from framewalk.limits import TENSOR_LIMIT_SETTING

os.environ[TENSOR_LIMIT_SETTING] = "1GiB"
