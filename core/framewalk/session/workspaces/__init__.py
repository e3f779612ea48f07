"""Keeps a session on disk: the `.framewalk` file, and the drafts of unsaved work."""

from framewalk.session.workspaces.drafts import Draft, Drafts
from framewalk.session.workspaces.file import SUFFIX, Workspace, is_workspace
from framewalk.session.workspaces.opening import ModelNotFound, Opened
from framewalk.session.workspaces.reports import write_report
from framewalk.session.workspaces.store import WorkspaceStore

__all__ = [
    "SUFFIX",
    "Draft",
    "Drafts",
    "ModelNotFound",
    "Opened",
    "Workspace",
    "WorkspaceStore",
    "is_workspace",
    "write_report",
]
