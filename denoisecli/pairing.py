"""Pairing images with their references by name."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from denoisecli.errors import ImageError, UsageError
from denoisecli.folders import images_at

_ROLES = {"noisy", "noise", "denoised", "real", "mean", "gt", "groundtruth", "clean", "ref", "reference", "target"}


def _stem(name: str) -> str:
    return str(PurePosixPath(name).with_suffix("")).removesuffix(".ome")


def _subject(name: str) -> str:
    """A name without the words that say which side of a pair it is."""
    words = re.findall(r"[^\W_]+|/", _stem(name).casefold())
    return " ".join(word for word in words if word not in _ROLES)


_KEYS: tuple[Callable[[str], str], ...] = (str, _stem, _subject)


@dataclass(frozen=True, slots=True)
class Pair:
    name: str
    image: Path
    reference: Path


class References:
    """A reference file, or a folder of them."""

    def __init__(self, root: Path) -> None:
        found = images_at(root)
        self.root, self.paths = root, list(found.values())
        self._indexes: list[dict[str, list[str]]] = [defaultdict(list) for _ in _KEYS]
        for key, index in zip(_KEYS, self._indexes, strict=True):
            for name in found:
                index[key(name)].append(name)

    def find(self, name: str) -> Path:
        """The closest match: the same name, the same but for the extension, or the same subject."""
        if not self.root.is_dir():
            return self.root
        for key, index in zip(_KEYS, self._indexes, strict=True):
            if len(found := index.get(key(name), [])) > 1:
                raise ImageError(f"could pair with any of {', '.join(found)} in {self.root}", name)
            if found:
                return self.root / found[0]
        raise ImageError(f"has no partner in {self.root}", name)


@dataclass(slots=True)
class Pairing:
    pairs: list[Pair] = field(default_factory=list)
    unpaired: dict[str, str] = field(default_factory=dict)
    """The images without a reference, and why."""
    unused: Sequence[Path] = ()


def pair_up(images: Path, reference: Path) -> Pairing:
    paths, references, pairing = images_at(images, reference), References(reference), Pairing()
    if not images.is_dir():
        return Pairing([Pair(images.name, images, references.find(images.name))])
    if not reference.is_dir():
        raise UsageError(f"{images} is a folder, so {reference} must be one too")
    for name, path in paths.items():
        try:
            pairing.pairs.append(Pair(name, path, references.find(name)))
        except ImageError as error:
            pairing.unpaired[name] = str(error)
    pairing.unused = sorted(set(references.paths) - {p.reference for p in pairing.pairs})
    return pairing
