"""The catalogue: the shipped weights.toml, and the user's own on top of it."""

import os
import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

from denoisecli.errors import ModelError, describe
from denoisecli.records import parse

_PACKAGE = Path(__file__).parent.parent


@dataclass(frozen=True, slots=True)
class HubFile:
    repo: str
    file: str
    revision: str | None = None

    @classmethod
    def parse(cls, address: str) -> "HubFile":
        match = re.fullmatch(r"hf://([^/@]+/[^/@]+)/([^@]+)(?:@(.+))?", address)
        if not match:
            raise ModelError(f"{address}: a Hub address is hf://owner/repo/file, with an optional @revision")
        return cls(*match.groups())

    def __str__(self) -> str:
        return f"hf://{self.repo}/{self.file}" + (f"@{self.revision}" if self.revision else "")


@dataclass(frozen=True, slots=True)
class Entry:
    sha256: str
    file: str | None = None
    hub: HubFile | None = None
    card: str | None = None
    purpose: str = ""
    data: str = ""
    terms: str = ""
    int8: bool = False
    """Eight-bit arithmetic was measured to cost this model nothing, so it may be chosen unasked."""

    def __post_init__(self) -> None:
        if not self.file and not self.hub:
            raise ValueError("it needs a file or a hub")

    @property
    def path(self) -> Path | None:
        return Path(self.file) if self.file else None


def user_catalogue() -> Path:
    return Path(os.environ.get("DENOISE_WEIGHTS") or platformdirs.user_config_path("denoise") / "weights.toml")


def _read(path: Path, files: Path) -> dict[str, Entry]:
    entries, subject = {}, str(path)
    try:
        for name, table in tomllib.loads(path.read_text("utf-8-sig")).items():
            subject = f"{path}: [{name}]"
            entry = parse(Entry, table)
            entries[name] = replace(
                entry,
                sha256=entry.sha256.lower(),
                file=entry.file and str(files / Path(entry.file).expanduser()),
                card=entry.card and str(path.parent / entry.card),
            )
    except ValueError as error:
        raise ModelError(f"{subject}: {describe(error)}") from error
    return entries


def load_catalogue() -> dict[str, Entry]:
    root = _PACKAGE if (_PACKAGE / "weights.toml").exists() else _PACKAGE.parent  # a wheel, or a checkout
    entries, own = _read(root / "weights.toml", _PACKAGE.parent), user_catalogue()
    if "DENOISE_WEIGHTS" in os.environ or os.path.exists(own):
        entries |= _read(own, own.parent)
    return entries
