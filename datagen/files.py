"""Decoding of text files, and atomic writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from datagen.errors import DatagenError, SourceLocation


def decode_utf8(
    data: bytes, file: str | Path, first_line: int = 1, hint: str = "save the file with the encoding UTF-8"
) -> str:
    """Decode `data` as UTF-8, or raise `DatagenError` with the first invalid byte's line and `hint`."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise DatagenError(
            f"byte 0x{data[error.start]:02x} is not UTF-8 text; {hint}",
            SourceLocation(str(file), first_line + data.count(b"\n", 0, error.start)),
        ) from error


class Staging:
    """Files written under temporary names, to be renamed together."""

    def __init__(self) -> None:
        self._renames: list[tuple[Path, Path]] = []

    @contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        """Open a temporary file that `commit` renames to `path`. A stream is opened directly."""
        try:
            if is_stream(path):
                write_path = path
            else:
                final_path = path.resolve()
                if final_path.is_dir():
                    raise DatagenError("this is a directory; name a file in it", SourceLocation(str(path)))
                final_path.parent.mkdir(parents=True, exist_ok=True)
                write_path = _create_temporary_path(final_path)
                self._renames.append((write_path, final_path))
            with write_path.open("wb") as file:
                yield file
        except BrokenPipeError:
            raise
        except OSError as error:
            raise DatagenError(
                f"cannot write this file: {error.strerror}", SourceLocation(str(path))
            ) from error

    def write_text(self, path: Path, text: str) -> None:
        """Stage `text` as the UTF-8 content of `path`."""
        with self.open(path) as file:
            file.write(text.encode())

    def commit(self) -> None:
        """Rename the staged files in the order opened, completing the renames even if interrupted."""
        try:
            for temporary_path, final_path in self._renames:
                temporary_path.replace(final_path)
        except (KeyboardInterrupt, SystemExit):
            # Replacing a large file is slow, and stopping midway would mix old files with new ones.
            for temporary_path, final_path in self._renames:
                with suppress(FileNotFoundError):
                    temporary_path.replace(final_path)
            raise
        self._renames.clear()

    def discard(self) -> None:
        """Remove the temporary files that were not committed."""
        for temporary_path, _ in self._renames:
            with suppress(OSError):
                temporary_path.unlink()


def _create_temporary_path(path: Path) -> Path:
    return path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}.part")


@contextmanager
def open_anonymous(path: Path) -> Iterator[BinaryIO]:
    """Open a seekable file that replaces `path` only if the `with` block succeeds.

    Where the file system has `O_TMPFILE`, it has no name until then, so even SIGKILL leaves nothing behind.
    """
    if is_stream(path):
        raise DatagenError(
            "this format cannot be written to a stream; name a file", SourceLocation(str(path))
        )
    final_path = path.resolve()
    temporary_path = _create_temporary_path(final_path)
    try:
        final_path.parent.mkdir(parents=True, exist_ok=True)
        try:
            descriptor = os.open(final_path.parent, os.O_TMPFILE | os.O_RDWR, 0o666)
        except (AttributeError, OSError):
            descriptor = None
        with temporary_path.open("w+b") if descriptor is None else os.fdopen(descriptor, "w+b") as file:
            yield file
            file.flush()
            if descriptor is not None:
                # src_dir_fd is unused with an absolute path, but selects linkat(), which follows the symlink.
                os.link(f"/proc/self/fd/{descriptor}", temporary_path, src_dir_fd=descriptor)
        temporary_path.replace(final_path)
    except OSError as error:
        raise DatagenError(f"cannot write this file: {error.strerror}", SourceLocation(str(path))) from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe or device, which cannot be replaced by a rename."""
    return path.is_fifo() or path.is_char_device()


@contextmanager
def stage_files() -> Iterator[Staging]:
    """Yield a `Staging` whose files replace the previous ones only if the `with` block succeeds."""
    staged = Staging()
    try:
        yield staged
        staged.commit()
    finally:
        staged.discard()


def write_text(path: Path, text: str) -> None:
    """Replace `path` atomically with `text`, in UTF-8."""
    with stage_files() as staged:
        staged.write_text(path, text)
