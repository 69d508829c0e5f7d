"""The images in a folder tree."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from denoisecli.errors import ImageError, describe
from denoisecli.images.formats import BY_EXTENSION

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


@dataclass(slots=True)
class Listing:
    names: list[str] = field(default_factory=list)
    """Relative to the root, with forward slashes."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """How many files of each other extension there were."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """The folders that could not be listed, and why."""


def is_image_name(name: str) -> bool:
    return not name.startswith(".") and os.path.splitext(name)[1].lower() in BY_EXTENSION


def list_images(root: Path, excluded: Path | None = None) -> Listing:
    """Hidden entries, the `excluded` folder, and links back to a folder on the way here are passed over."""
    listing, avoided = Listing(), excluded and excluded.resolve()

    def visit(folder: Path, prefix: str, above: frozenset[Path]) -> None:
        real = folder.resolve()
        if real in above or (prefix and avoided and real.is_relative_to(avoided) and not above_avoided):
            return
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            listing.unreadable[prefix or "."] = describe(error)
            return
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
                continue
            if os.path.isdir(entry):
                visit(folder / entry.name, f"{prefix}{entry.name}/", above | {real, *real.parents})
            elif is_image_name(entry.name) and (entry.is_symlink() or entry.is_file()):
                listing.names.append(prefix + entry.name)
            else:
                listing.passed_over[os.path.splitext(entry.name)[1].lower() or "no extension"] += 1

    above_avoided = avoided and root.resolve().is_relative_to(avoided)
    visit(root, "", frozenset())
    return listing


def images_at(place: Path, excluded: Path | None = None) -> dict[str, Path]:
    """By name: one file, or the images in a folder, of which there must be some."""
    if not place.exists():
        raise ImageError("no such file or folder", place)
    if not place.is_dir():
        return {place.name: place}
    if not (names := list_images(place, excluded).names):
        raise ImageError("holds no images", place)
    return {name: place / name for name in names}
