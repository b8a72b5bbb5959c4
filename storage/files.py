"""The received files. Each is named for its content, written once and never changed."""

import hashlib
import os
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from storage.errors import StorageError

CHUNK_BYTES = 256 << 10  # it stays in the processor's cache while it is hashed and written
DAMAGED = "damaged"


@dataclass(frozen=True)
class StoredFile:
    path: str  # within the data folder
    sha256: str  # of the data set alone
    size_bytes: int


class Spool:
    """A file on its way in, hashed as it is written. Closing removes it, unless the store has kept it."""

    def __init__(self, folder: Path, file_header: bytes) -> None:
        self.file_header = file_header
        descriptor, name = tempfile.mkstemp(dir=folder)
        self._path, self._moved = Path(name), False
        self._file = os.fdopen(descriptor, "wb", CHUNK_BYTES)
        self._digest = hashlib.sha256()
        self.size_bytes = len(file_header)
        self._handed_over = 0
        try:
            self._file.write(file_header)
        except OSError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    def write(self, chunk: bytes | memoryview) -> None:
        self._digest.update(chunk)
        self.size_bytes += self._file.write(chunk)
        if self.size_bytes - self._handed_over >= 2 * CHUNK_BYTES:
            self._hand_over(os.lseek(self._file.fileno(), 0, os.SEEK_CUR))

    def open_data_set(self) -> BinaryIO:
        if not self._file.closed:
            self._file.flush()
            self._hand_over(self.size_bytes)
        reader = self._path.open("rb")
        reader.seek(len(self.file_header))
        return reader

    def sync(self) -> None:
        """Ends the writing, and frees the file's descriptor."""
        if not self._file.closed:
            self._file.flush()
            os.fsync(self._file.fileno())
            self._file.close()

    def move_to(self, path: Path) -> None:
        self._path.rename(path)
        self._moved = True

    def close(self) -> None:
        with suppress(OSError):  # what a full disk would not take is being thrown away
            self._file.close()
        if not self._moved:
            self._path.unlink(missing_ok=True)

    def _hand_over(self, end: int) -> None:
        """Linux starts to write these pages out, so the disk works meanwhile and `sync` has little left."""
        if hasattr(os, "posix_fadvise") and end > self._handed_over:
            length = end - self._handed_over
            os.posix_fadvise(self._file.fileno(), self._handed_over, length, os.POSIX_FADV_DONTNEED)
        self._handed_over = end


class FileStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._incoming = folder / "incoming"
        self._naming = threading.Lock()
        self._synced_folders: deque[str] = deque(maxlen=64)  # of the latest studies
        for path in (self._incoming, folder / "objects"):
            make_folder(path)

    def path(self, stored_path: str) -> Path:
        return self._folder / stored_path

    def spool(self, file_header: bytes) -> Spool:
        return Spool(self._incoming, file_header)

    def keep(self, study_uid: str, spool: Spool, is_damaged: Callable[[Path], bool]) -> StoredFile:
        """Returns once the data set would survive a power cut. A sound file that has it already stays."""
        # A sender chooses its UIDs, so only their digests name a path.
        study = hashlib.sha256(study_uid.encode()).hexdigest()
        folder = f"objects/{study[:2]}/{study[2:32]}"
        stored_path = f"{folder}/{spool.sha256}.dcm"
        path = self.path(stored_path)
        found = _inode(path)
        self._make_study_folder(folder)
        if found is None or is_damaged(path):
            spool.sync()
            # Two writers can only meet here with the same data set. The first one's file stays.
            with self._naming:
                if _inode(path) == found:
                    if found is not None:
                        self._set_aside(path)
                    spool.move_to(path)
        _sync(path.parent)  # even if the file was there: its writer may not have got this far
        return StoredFile(stored_path, spool.sha256, path.stat().st_size)

    def clear_incoming(self, *, before: float) -> None:
        """Removes the parts of files that a crash left. No sender was told that they were stored."""
        for path in self._incoming.iterdir():
            try:
                if path.stat().st_mtime < before:
                    path.unlink()
            except FileNotFoundError:
                continue  # an import has just finished with it

    def _make_study_folder(self, folder: str) -> None:
        path = self.path(folder)
        if folder not in self._synced_folders or not path.is_dir():
            for each in (path.parent, path):
                each.mkdir(mode=0o700, exist_ok=True)
                _sync(each.parent)
            self._synced_folders.append(folder)

    def _set_aside(self, path: Path) -> None:
        folder = self.path(DAMAGED)
        make_folder(folder)
        path.rename(folder / f"{path.stem}.{time.time_ns()}.dcm")
        _sync(folder)


def make_folder(path: Path) -> None:
    """Makes a folder that only its owner can enter."""
    if path.is_file():
        raise StorageError(
            f"{path} is a file, where the archive needs a folder. Move it, or change node.data_dir."
        )
    if not path.is_dir():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        _sync(path.parent)


def write_durably(path: Path, content: bytes) -> None:
    """After a power cut, the file is whole or absent."""
    with Spool(path.parent, content) as spool:
        spool.sync()
        spool.move_to(path)
    _sync(path.parent)


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
