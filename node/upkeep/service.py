"""What upkeep adds to a running node."""

from collections.abc import Iterator
from contextlib import contextmanager

from node.config import Config
from storage.archive import Archive
from storage.errors import StorageError

REBUILDING = "rebuilding"  # a file in the data folder, until a rebuild has finished


@contextmanager
def upkeep(config: Config, archive: Archive) -> Iterator[None]:
    if (archive.folder / REBUILDING).exists():
        raise StorageError(f"the index of {archive.folder} is half rebuilt. Run `echonode verify --rebuild`.")
    yield
