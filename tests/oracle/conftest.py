"""These tests compare Framewalk with TensorFlow, and are left out where it is not installed."""

import os
from importlib.util import find_spec

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

if find_spec("tensorflow") is None:
    collect_ignore_glob = ["*.py"]
