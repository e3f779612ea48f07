"""One model being debugged. A view drives a `Session`, follows its events, and may do its jobs."""

from framewalk.session.events import Event, Message
from framewalk.session.jobs import Job
from framewalk.session.runs import Move
from framewalk.session.session import Session

__all__ = ["Event", "Job", "Message", "Move", "Session"]
