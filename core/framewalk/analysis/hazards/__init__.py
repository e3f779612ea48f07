"""Why a well-formed model may not load, or not answer properly, once it leaves its trainer.

Each finder takes a `Deployment`, and gives the nodes involved, in every signature's copy of the
network. `problems/serving.py` words them.
"""

from framewalk.analysis.hazards.batch_norms import TrainingNorm, training_norms
from framewalk.analysis.hazards.batch_size import FixedBatch, SizeHolder, fixed_batches
from framewalk.analysis.hazards.deployment import Deployment
from framewalk.analysis.hazards.placement import device_pins, gpu_only_ops
from framewalk.analysis.hazards.randomness import Dropout, RandomDraw, random_draws
from framewalk.analysis.hazards.readiness import EmptyTable, empty_tables, unrestored_variables

__all__ = [
    "Deployment",
    "Dropout",
    "EmptyTable",
    "FixedBatch",
    "RandomDraw",
    "SizeHolder",
    "TrainingNorm",
    "device_pins",
    "empty_tables",
    "fixed_batches",
    "gpu_only_ops",
    "random_draws",
    "training_norms",
    "unrestored_variables",
]
