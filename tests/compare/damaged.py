"""Saved models whose weights cannot be read."""

from tests.formats import samples

DAMAGE = {
    "corrupt": lambda shard: shard.write_bytes(bytes(len(shard.read_bytes()))),
    "cut short": lambda shard: shard.write_bytes(shard.read_bytes()[:3]),
    "missing": lambda shard: shard.unlink(),
    "does not exist": lambda shard: shard.with_suffix(".index").unlink(),
}


def damaged(folder, how="corrupt"):
    samples.write_saved_model(folder)
    DAMAGE[how](next((folder / "variables").glob("*.data-*")))
    return folder
