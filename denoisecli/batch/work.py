"""One file of a batch. Local threads and cluster workers run the same code."""

import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from denoisecli import atomic
from denoisecli.batch.plan import Job
from denoisecli.errors import DenoiseError, ImageError, describe
from denoisecli.images import about
from denoisecli.ledger import Ledger, mark
from denoisecli.pipeline import Pipeline

Result = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Destination:
    folder: Path
    overwrite: bool = False

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.folder / ".denoise")

    def result(self, job: Job, status: str, **facts: Any) -> Result:
        return {"name": job.name, "status": status, "output": os.path.join(self.folder, job.output_name), **facts}

    def is_current(self, job: Job, pipeline: Pipeline, thorough: bool = True) -> bool:
        target = self.folder / job.output_name
        return self.ledger.is_current(job.output_name, target, job.source, pipeline.recipe, thorough)

    def work(self, job: Job, pipeline: Pipeline, dry: bool = False) -> Result:
        target, ledger = self.folder / job.output_name, self.ledger
        try:
            with about(job.source):
                if self.is_current(job, pipeline):
                    return self.result(job, "skipped")
                earlier = ledger.claim(job.output_name, target, self.overwrite)
                if dry:
                    return self.result(job, "planned")
                origin = {"input": mark(job.source, is_input=True), "recipe": pipeline.recipe}
                facts = pipeline.run(
                    job.source, target, lambda new: ledger.record(job.output_name, new, earlier, **origin)
                )
        except DenoiseError as error:
            return self.result(job, "failed", error=describe(error))
        return self.result(job, "done", **facts)

    def check_writable(self) -> None:
        try:
            self.ledger.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.ledger.folder).close()
        except OSError as error:
            raise ImageError(f"cannot write there: {error.strerror}", self.folder) from error

    def sweep_up(self, jobs: Iterable[Job]) -> None:
        """Remove what killed runs of these jobs left behind. Another shard's files are not touched."""
        names: dict[str, set[str]] = {}
        for job in jobs:
            folder, _, name = job.output_name.rpartition("/")
            names.setdefault(folder, set()).add(name)
            names.setdefault(self.ledger.folder.name, set()).add(Ledger.file_name(job.output_name))
        for folder, own in names.items():
            with suppress(OSError):
                if left := [name for name in os.listdir(self.folder / folder) if atomic.partial_key(name)]:
                    keys = set(map(atomic.name_key, own))
                    for name in left:
                        if atomic.partial_key(name) in keys:
                            (self.folder / folder / name).unlink(missing_ok=True)
