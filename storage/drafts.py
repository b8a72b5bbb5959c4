"""Marks a report whose files may be on disk before its rows. Without the index, nothing else would tell."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from storage.files import make_folder
from storage.layout import study_folder

SUFFIX = ".draft"


def mark_path(data_folder: Path, study_uid: str, version: int) -> Path:
    return data_folder / study_folder(study_uid) / f"{version}{SUFFIX}"


@contextmanager
def drafting(data_folder: Path, study_uid: str, version: int | None) -> Iterator[None]:
    """Around the writing of a report's files and rows. A failure leaves the mark, and the next try ends it.

    The mark needs no sync of its own, since each document syncs the folder.
    """
    if version is None:
        yield
        return
    mark = mark_path(data_folder, study_uid, version)
    for folder in (mark.parent.parent, mark.parent):
        make_folder(folder)
    mark.touch(mode=0o600)
    yield
    mark.unlink(missing_ok=True)
