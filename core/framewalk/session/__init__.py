"""One model being debugged. A view drives a `Session`, follows its events, and may do its jobs.

The other names here are what a session takes and gives.
"""

from framewalk.analysis.problems import Problem
from framewalk.analysis.targets import TARGETS
from framewalk.engine.request import Request
from framewalk.formats.debug_info import SourceLine
from framewalk.loaded_model import LoadedModel
from framewalk.runtimes.pythons import NoTensorFlow
from framewalk.runtimes.runtime import KernelLacking, LibraryLacking
from framewalk.session.bundled import examples
from framewalk.session.data_set import DataSet
from framewalk.session.events import Event, Message, RunResult
from framewalk.session.feeding import features_of, read_input, unused_columns
from framewalk.session.figures import Measured
from framewalk.session.jobs import Job
from framewalk.session.kernels import KERNELS
from framewalk.session.non_finite import cause_of_non_finite, non_finite_in
from framewalk.session.notes import Note
from framewalk.session.overview import remarks_on
from framewalk.session.results import run_values
from framewalk.session.runs import Move
from framewalk.session.samples.comparing import Agreement, compare_samples, free_inputs
from framewalk.session.samples.opening import first_source, inputs_for, open_series
from framewalk.session.samples.results import SampleResults
from framewalk.session.samples.rows import Digest, SampleResult
from framewalk.session.session import Session
from framewalk.session.summary import summary_of, type_summary
from framewalk.session.words import OPTIONS, Feed, feeds_from, with_options

__all__ = [
    "KERNELS",
    "OPTIONS",
    "TARGETS",
    "Agreement",
    "DataSet",
    "Digest",
    "Event",
    "Feed",
    "Job",
    "KernelLacking",
    "LibraryLacking",
    "LoadedModel",
    "Measured",
    "Message",
    "Move",
    "NoTensorFlow",
    "Note",
    "Problem",
    "Request",
    "RunResult",
    "SampleResult",
    "SampleResults",
    "Session",
    "SourceLine",
    "cause_of_non_finite",
    "compare_samples",
    "examples",
    "features_of",
    "feeds_from",
    "first_source",
    "free_inputs",
    "inputs_for",
    "non_finite_in",
    "open_series",
    "read_input",
    "remarks_on",
    "run_values",
    "summary_of",
    "type_summary",
    "unused_columns",
    "with_options",
]
