"""Generated data that ships with Framewalk: schemas, the op list, icons and example graphs."""

from pathlib import Path

FOLDER = Path(__file__).parent
