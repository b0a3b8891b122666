"""A journal's files, written so that a kill or a full disk leaves them whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


class JournalBusy(RuntimeError):
    """Another learner is writing to the journal."""


class Storage:
    """The file at ``path``, and beside it a lock, a draft and a spare for results in need."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        if self.path.suffix.lower() in (".xlsx", ".xls", ".xlsm", ".ods"):
            raise ValueError(
                f"A journal is a CSV file, which no spreadsheet opens as {self.path.name}. "
                f"Use {self.path.with_suffix('.csv').name}, and save a workbook as that."
            )
        self.lock, self.draft, self.spare = (
            self.path.with_name(f"{self.path.name}.{ending}")
            for ending in ("lock", "draft", "unsaved")
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The system frees the lock of a process that is killed."""
        lock = FileLock(self.lock)
        try:
            lock.acquire(timeout=0)
        except Timeout as error:
            raise JournalBusy(
                f"The journal {self.path} is locked: it is in use by another learner or process. "
                "Wait for that one to finish, or use another file."
            ) from error
        try:
            yield
        finally:
            with suppress(OSError):
                self.draft.unlink(missing_ok=True)
                if not self.read_spare():
                    self.spare.unlink(missing_ok=True)
            lock.release()

    def read(self) -> bytes:
        """Return the journal, which is empty if there is none."""
        return _read(self.path)

    def read_spare(self) -> bytes:
        """Return the whole lines of the spare file."""
        data = _read(self.spare)
        return data[: data.rfind(b"\n") + 1]

    def reserve(self, size: int) -> None:
        """Take the room to write ``size`` bytes, or raise while there is nothing to lose."""
        for path in (self.draft, self.spare):
            with path.open("ab") as file:
                file.write(b" " * (size - file.tell()))

    def replace(self, data: bytes, expected: bytes) -> bool:
        """Swap in ``data`` at one stroke, unless the journal no longer holds ``expected``."""
        _overwrite(self.draft, data, shorten=True)
        if self.read() != expected:
            return False
        with suppress(OSError):  # a new file, or a file system with no modes
            shutil.copymode(self.path, self.draft)
        os.replace(self.draft, self.path)
        with suppress(OSError):  # Windows and some shares cannot sync a folder
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        return True

    def write_spare(self, data: bytes) -> None:
        """Write into the room that was reserved."""
        _overwrite(self.spare, data.ljust(len(_read(self.spare))), shorten=False)


def _read(path: Path) -> bytes:
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return b""


def _overwrite(path: Path, data: bytes, shorten: bool) -> None:
    """Opening with "w" would give the file's room back to a disk that may be full."""
    path.touch()
    with path.open("r+b") as file:
        file.write(data)
        if shorten:
            file.truncate()
        file.flush()
        os.fsync(file.fileno())
