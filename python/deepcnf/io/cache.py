"""Where search results and embeddings are kept between runs."""

import os
from pathlib import Path


def cache_folder(*parts: str) -> Path:
    """A folder, made if need be, under `DEEPCNF_CACHE` or else the user's cache folder."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    root = Path(os.environ.get("DEEPCNF_CACHE") or Path(home, "deepcnf"))
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = root.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
