"""The files that are installed with the package."""

from pathlib import Path


def get_resource_path(name: str) -> Path:
    """Return the path of `specs` or `schemas`: inside the package in a wheel, beside it in a checkout."""
    package_directory = Path(__file__).parent
    return (
        package_directory / name if (package_directory / name).exists() else package_directory.parent / name
    )
