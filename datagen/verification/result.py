"""The result of a verification."""

from dataclasses import dataclass
from typing import Any

from datagen.errors import Diagnostic, JobError
from datagen.notebook import HtmlDisplay


@dataclass(frozen=True)
class Verification(HtmlDisplay):
    """The number of verified `files`, the failed checks in `faults`, and `notes`. True if none failed."""

    files: int
    faults: tuple[Diagnostic, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.faults

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        status = f"{len(self.faults):,} fault{'s' * (len(self.faults) != 1)}" if self.faults else "ok"
        return f"{self.files:,} file{'s' * (self.files != 1)} verified: {status}"

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that `datagen verify --json` prints."""
        faults = [
            {"file": error.location and error.location.file, "message": error.message}
            for error in self.faults
        ]
        return {"ok": self.ok, "files": self.files, "faults": faults, "notes": list(self.notes)}

    def raise_if_failed(self) -> None:
        """Raise a `JobError` with every failed check, if any."""
        if self.faults:
            error = JobError(str(self))
            error.diagnostics = self.faults
            raise error
