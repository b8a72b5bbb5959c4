"""Holds a data folder's files against its index. It changes nothing, so the node may be running."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from node.integrity import held_syntax
from node.upkeep.marks import REBUILDING, require_data_folder
from node.upkeep.modes import open_data
from storage import census
from storage.archive import Archive
from storage.batches import in_parallel
from storage.census import Named, Roll
from storage.layout import OBJECT_PATH
from storage.pairing import INDEX_NAME, require_unpaired
from storage.soundness import index_fault

# A file this new when the check began may be about to get its row.
ARRIVING_SECONDS = 60
# Each kill can leave a file for each sender. More than this, and than the index names, is no such litter.
LITTER = 100


class Kind(StrEnum):
    INDEX = "index"
    MISSING = "missing"
    DAMAGED = "damaged"
    EXPOSED = "exposed"
    UNINDEXED = "unindexed"
    STRAY = "stray"


HARMLESS = (Kind.UNINDEXED, Kind.STRAY)
REMEDIES = {
    Kind.INDEX: "Stop the node, restore the index if it has a backup, and run `echonode verify --rebuild`.",
    Kind.MISSING: "Copy each file from a backup to the same path, or send or import its instance again.",
    Kind.DAMAGED: "Copy each file from a backup to the same path, or send or import its instance again.",
    Kind.EXPOSED: "Run `chmod -R go= PATH` on the data folder, and `chmod o= PATH` on a file of secrets.",
    Kind.UNINDEXED: "A kill leaves such files, which were never acknowledged. If the index was restored "
    "from a backup, stop the node and run `echonode verify --rebuild`.",
    Kind.STRAY: "The node did not write these, and ignores them. Use `echonode import` to store DICOM files.",
}


@dataclass(frozen=True)
class Finding:
    kind: Kind
    path: str  # within the data folder, where it is
    detail: str = ""
    study_uid: str | None = None
    sop_uid: str | None = None


@dataclass
class Tally:
    files: int = 0
    size_bytes: int = 0


def verify(
    folder: Path, database_url: str | None, tally: Tally, on_file: Callable[[], None] = lambda: None
) -> Iterator[Finding]:
    """`tally` counts the files that the index names, as they are checked."""
    require_data_folder(folder)
    if database_url is None:
        require_unpaired(folder)
    fault = "it is half rebuilt" if (folder / REBUILDING).exists() else None
    if fault := fault or (None if database_url else index_fault(folder / INDEX_NAME)):
        yield Finding(Kind.INDEX, "" if database_url else INDEX_NAME, f"{fault}, so no file was checked")
        return
    settled = time.time() - ARRIVING_SECONDS
    with Archive(folder, database_url) as archive, census.scratch() as database:
        roll = Roll(database)
        yield from _check_named(archive, roll, tally, on_file)
        yield from _check_unnamed(folder, roll, tally, settled)
    for path, mode in open_data(folder):
        yield exposed(path.relative_to(folder), mode)


def exposed(path: Path, mode: int) -> Finding:
    return Finding(Kind.EXPOSED, str(path), f"its mode is {mode:o}")


def is_sound(folder: Path, file: Named) -> bool:
    return held_syntax(folder / file.path, file.sha256) == file.transfer_syntax


def fault_of(archive: Archive, file: Named) -> Finding | None:
    """For a file that was not sound just now. It may since have been removed with its row, or restored."""
    uids = census.owner(archive, file)
    if uids is None or is_sound(archive.folder, file) or census.owner(archive, file) is None:
        return None
    try:
        archive.files.path(file.path).open("rb").close()
    except (FileNotFoundError, NotADirectoryError):
        return Finding(Kind.MISSING, file.path, "", *uids)
    except OSError as error:
        return Finding(Kind.DAMAGED, file.path, f"it cannot be read: {error.strerror}", *uids)
    return Finding(Kind.DAMAGED, file.path, "it is not what was received", *uids)


def _check_named(
    archive: Archive, roll: Roll, tally: Tally, on_file: Callable[[], None]
) -> Iterator[Finding]:
    files = roll.noting(census.named_files(archive))
    for file, sound in in_parallel(lambda file: is_sound(archive.folder, file), files):
        on_file()
        tally.files += 1
        tally.size_bytes += file.size_bytes
        if not sound and (finding := fault_of(archive, file)):
            yield finding


def _check_unnamed(folder: Path, roll: Roll, tally: Tally, settled: float) -> Iterator[Finding]:
    unindexed = 0
    for _, finding in in_parallel(lambda path: _unnamed(folder, path, settled), roll.absent(folder)):
        if finding:
            unindexed += finding.kind is Kind.UNINDEXED
            yield finding
    if unindexed > (max(tally.files, LITTER) if tally.files else 1):
        yield Finding(Kind.INDEX, "", f"it names {tally.files} files, and lacks {unindexed}")


def _unnamed(folder: Path, path: str, settled: float) -> Finding | None:
    with suppress(FileNotFoundError):  # retention has taken it
        if not (name := OBJECT_PATH.fullmatch(path)):
            return Finding(Kind.STRAY, path)
        if settled < (folder / path).stat().st_mtime < time.time() + ARRIVING_SECONDS:
            return None
        if held_syntax(folder / path, name[1]):
            return Finding(Kind.UNINDEXED, path)
        if (folder / path).exists():
            return Finding(Kind.DAMAGED, path, "it has no row, and is not what was received")
    return None
