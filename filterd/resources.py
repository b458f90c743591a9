"""Where the files that ship beside the code are."""

from pathlib import Path


def resource(folder: str) -> Path:
    """A top-level folder of the checkout, which a wheel carries under `filterd/data`."""
    package = Path(__file__).parent
    return (package / "data" if (package / "data").is_dir() else package.parent) / folder
