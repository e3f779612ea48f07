"""Keeps a session on disk: the `.framewalk` file, and the draft of unsaved work."""

from framewalk.session.workspaces.file import SUFFIX, Workspace
from framewalk.session.workspaces.store import Opened, WorkspaceStore, draft_path, is_workspace

__all__ = ["SUFFIX", "Opened", "Workspace", "WorkspaceStore", "draft_path", "is_workspace"]
