"""Where a bundle's files come from: a folder, or an upload."""

from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from egbe_site.formats.limits import MAX_UPLOAD_BYTES, MEGABYTE
from gates.engine.kind import EvidenceUnavailable


@dataclass(frozen=True)
class Folder:
    path: Path

    def open(self, name: str) -> BinaryIO:
        try:
            path = (self.path / name).resolve()
            if not path.is_relative_to(self.path.resolve()):
                raise EvidenceUnavailable(f"{name} leads outside the bundle's folder. Move the file into it.")
            if not path.is_file():
                raise EvidenceUnavailable(f"{name} is missing from the bundle's folder. Add it, or correct the name.")
            if path.stat().st_size > MAX_UPLOAD_BYTES:
                raise EvidenceUnavailable(f"{name} is larger than {MAX_UPLOAD_BYTES // MEGABYTE} MB. Make it smaller.")
            return path.open("rb")
        except (OSError, RuntimeError) as error:  # RuntimeError: a loop of links.
            raise EvidenceUnavailable(f"{name} cannot be read: {error}.") from None


@dataclass(frozen=True)
class Upload:
    files: Mapping[str, bytes]

    def open(self, name: str) -> BinaryIO:
        if name not in self.files:
            raise EvidenceUnavailable(f"{name} was not sent. Add it to the bundle's folder, and push again.")
        return BytesIO(self.files[name])
