"""A batch on this machine: several files at once, so that decoding and encoding overlap the network."""

import os
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from denoisecli.batch.plan import Job
from denoisecli.batch.work import Destination, Result
from denoisecli.pipeline import Pipeline

_BYTES_IN_FLIGHT = 48 << 20
"""Beyond two files for each device, another is opened only while the open ones are smaller than this together."""


def _size(job: Job) -> int:
    try:
        return os.path.getsize(job.source)
    except OSError:
        return 0


def run_locally(
    jobs: Sequence[Job], destination: Destination, pipelines: Sequence[Pipeline]
) -> Generator[Result, None, None]:
    """Results as they come. There is one pipeline for each device."""
    seats = [pipeline.denoiser.engine.workers + 2 for pipeline in pipelines]
    waiting = deque(jobs)
    running: dict[Future[Result], tuple[Pipeline, int]] = {}
    with ThreadPoolExecutor(sum(seats)) as pool:
        try:
            while waiting or running:
                while waiting and len(running) < sum(seats):
                    size = _size(waiting[0])
                    if (
                        len(running) >= 2 * len(pipelines)
                        and size + sum(n for _, n in running.values()) > _BYTES_IN_FLIGHT
                    ):
                        break
                    idlest = min(pipelines, key=[pipeline for pipeline, _ in running.values()].count)
                    running[pool.submit(destination.work, waiting.popleft(), idlest)] = idlest, size
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    del running[future]
                    yield future.result()
        except BaseException:
            for pipeline in pipelines:
                pipeline.stop()
            raise
