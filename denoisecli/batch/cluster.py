"""A batch on a Dask cluster whose machines share a file system."""

import os
import threading
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from denoisecli.batch.plan import Job
from denoisecli.batch.work import Destination, Result
from denoisecli.errors import DenoiseError, ModelError, describe, missing_extra
from denoisecli.pipeline import Pipeline
from denoisecli.settings import Settings

_loading = threading.Lock()


@lru_cache(1)
def _pipeline(settings: Settings, digest: str) -> Pipeline:
    from distributed import get_worker

    threads = settings.compute.threads or get_worker().state.nthreads
    pipeline = Pipeline(replace(settings, compute=replace(settings.compute, threads=threads)))
    if pipeline.model.digest != digest:
        raise ModelError(f"a worker has other weights for {settings.model_name}")
    return pipeline


def _work(job: Job, destination: Destination, settings: Settings, digest: str) -> Result:
    with _loading:
        pipeline = _pipeline(settings, digest)
    return destination.work(job, pipeline)


def run_on_cluster(
    jobs: Sequence[Job], destination: Destination, pipeline: Pipeline, address: str
) -> Generator[Result, None, None]:
    """Results as they come. The scheduler gives a lost worker's files to the others."""
    try:
        from distributed import Client, as_completed
    except ModuleNotFoundError as error:
        raise DenoiseError(missing_extra("--scheduler", "dask")) from error
    settings = pipeline.settings
    if settings.model and pipeline.model.entry is None and os.path.isfile(pipeline.model.name):
        settings = replace(settings, model=os.path.abspath(settings.model))
    shared = replace(destination, folder=Path(os.path.abspath(destination.folder)))
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DenoiseError(f"{address}: no Dask scheduler answers ({describe(error)})") from error
    with client:
        absolute = [replace(job, source=job.source.absolute()) for job in jobs]
        futures = client.map(
            _work, absolute, pure=False, destination=shared, settings=settings, digest=pipeline.model.digest
        )
        pending = dict(zip(futures, jobs, strict=True))
        for future in as_completed(futures, loop=client.loop):
            job = pending.pop(future)
            try:
                result = future.result()
            except Exception as error:  # whatever a worker raises, the other files go on
                result = destination.result(job, "failed", error=f"{job.source}: {describe(error)}")
            future.release()
            yield result
