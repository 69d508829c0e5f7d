"""Which inputs a batch has, and where each one's output goes."""

import os
import re
import sys
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from denoisecli.errors import ImageError, UsageError
from denoisecli.folders import is_image_name, list_images
from denoisecli.images.formats import output_extension
from denoisecli.outputs import protect


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    """The input's place in the batch."""
    source: Path
    output_name: str


@dataclass(slots=True)
class BatchPlan:
    folder: Path
    jobs: list[Job] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    unreadable: dict[str, str] = field(default_factory=dict)


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"shard is '{text}', not K/N with K from 1 to N")
    return int(match[1]), int(match[2])


def in_shard(job: Job, shard: tuple[int, int]) -> bool:
    """By name alone, so that shards which start at different times agree even if the folder has grown."""
    return zlib.crc32(os.fsencode(job.name)) * shard[1] >> 32 == shard[0] - 1


def _matches(text: str) -> tuple[Path, list[Path]]:
    """The folder that an input's names are relative to, and the files or folders that it names."""
    path = Path(text)
    if os.path.lexists(path):
        return (path if path.is_dir() else path.parent), [path]
    fixed = next(parent for parent in path.parents if parent.is_dir() or parent == parent.parent)
    try:
        found = sorted(fixed.glob(str(path.relative_to(fixed))))  # unlike the glob module, it follows no loop of links
    except ValueError as error:
        raise UsageError(f"{text}: {error}") from error
    paths = [path for path in found if not any(part.startswith(".") for part in path.relative_to(fixed).parts)]
    if not paths:
        raise ImageError("no such file or folder", text)
    return fixed, [path for path in paths if not path.is_dir()] or paths


def _default_folder(bases: set[Path]) -> Path:
    base = next(iter(bases))
    base = base if base.name not in ("", "..") else Path(os.path.abspath(base))
    if len(bases) > 1 or not base.name:
        raise UsageError("these inputs have no one folder to put the results beside; give -o")
    return base.with_name(base.name + "_denoised")


def _check_outputs(plan: BatchPlan) -> None:
    folds = sys.platform in ("darwin", "win32")  # their disks take names that differ in case for one
    owners: dict[str, Job] = {}
    for job in plan.jobs:
        key = unicodedata.normalize("NFC", job.output_name).casefold() if folds else job.output_name
        if (first := owners.setdefault(key, job)) is not job:
            raise UsageError(f"{first.source} and {job.source} would both become {plan.folder / job.output_name}")
    protect((job.source for job in plan.jobs), (plan.folder / job.output_name for job in plan.jobs))


def plan_batch(inputs: Sequence[str], folder: Path | None, extension: str | None) -> BatchPlan:
    """One folder is mirrored into the output folder. With several inputs, each folder keeps its name there."""
    matches = [_matches(text) for text in dict.fromkeys(inputs)]
    plan = BatchPlan(folder or _default_folder({base for base, _ in matches}))
    output, sources = plan.folder.resolve(), dict[Path, str]()
    for base, paths in matches:
        if base.resolve() == output:
            raise UsageError(f"{plan.folder} holds inputs, so it cannot take the results; choose another folder")
        for path in paths:
            name = path.relative_to(base).as_posix()
            if path.is_dir():
                name = Path(os.path.abspath(path)).name if len(matches) > 1 and name == "." else name
                prefix = "" if name == "." else name + "/"
                listing = list_images(path, plan.folder)
                sources |= {path / found: prefix + found for found in listing.names}
                plan.passed_over += listing.passed_over
                plan.unreadable |= {prefix + found: cause for found, cause in listing.unreadable.items()}
            elif not is_image_name(path.name):
                plan.passed_over[path.suffix.lower() or "no extension"] += 1
            elif base.resolve().is_relative_to(output) or not path.resolve().is_relative_to(output):
                sources[path] = name
    for source, name in sources.items():
        plan.jobs.append(Job(name, source, os.path.splitext(name)[0] + (extension or output_extension(source))))
    if not plan.jobs:
        raise ImageError(next(iter(plan.unreadable.values()), "no images found"), ", ".join(inputs))
    _check_outputs(plan)
    return plan
