"""One image file, from reading to writing."""

import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from denoisecli import __version__, atomic
from denoisecli.denoiser import Denoiser
from denoisecli.frames import Frame, gathered
from denoisecli.images import about, open_picture
from denoisecli.images.convert import convert
from denoisecli.images.formats import format_to_write
from denoisecli.images.picture import Sink
from denoisecli.models import find_model
from denoisecli.schedule import Plan
from denoisecli.settings import Settings, Treatment

Watcher = Callable[[int, int], None]
"""Told the pixels done, and the pixels in all."""


def _watched(bands: Iterator[np.ndarray], total: int, watch: Watcher) -> Iterator[np.ndarray]:
    done = 0
    watch(done, total)
    for band in bands:
        done += band.shape[0] * band.shape[1]
        watch(done, total)
        yield band


class Pipeline:
    """Settings put to work. The engine starts only when there is work for it."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.model = settings, find_model(settings.model_name)
        self._denoiser: Denoiser | None = None
        self._lock = threading.Lock()
        self._warming = threading.Thread(target=self._warm)
        self.recipe = {
            "version": __version__,
            "weights": self.model.digest,
            **asdict(settings.treatment),
            "precision": settings.compute.precision,
            "tile": settings.compute.tile,
            "axes": settings.reading.axes,
            "quality": settings.quality,
        }
        """All that an output depends on, besides its input."""

    @property
    def denoiser(self) -> Denoiser:
        with self._lock:
            self._denoiser = self._denoiser or Denoiser(self.model, **asdict(self.settings.compute))
            return self._denoiser

    def _warm(self) -> None:
        with suppress(Exception):  # the thread that needs the engine meets the same error
            self.denoiser.prepare()

    def _admitted(self) -> None:
        """Start the engine while the file is being decoded."""
        if self._denoiser is None and self._warming.ident is None:
            with suppress(RuntimeError):
                self._warming.start()

    def stop(self) -> None:
        if self._denoiser:
            self._denoiser.stop()

    def _facts(self, plan: Plan, notes: list[str]) -> dict[str, Any]:
        surveys = [part.survey for part in plan.all_parts]
        sigmas = [survey.sigma for survey in surveys if survey.sigma is not None]
        notes = notes + [survey.doubt for survey in surveys if survey.doubt]
        return {
            "model": self.model.name,
            "sigma": float(f"{np.mean(sigmas):.4g}") if sigmas else None,
            "device": self.denoiser.engine.label,
            "precision": "+".join(sorted({part.precision for part in plan.all_parts})) or None,
            "notes": list(dict.fromkeys(notes)),
        }

    def denoised(self, frames: list[Frame], treatment: Treatment | None = None) -> tuple[list[Frame], dict[str, Any]]:
        """The results in memory, and how they were made."""
        plan = self.denoiser.plan(frames, treatment or self.settings.treatment)
        results = self.denoiser.deliver(plan, lambda bands: [replace(f, pixels=gathered(f, bands)) for f in frames])
        return results, self._facts(plan, [])

    def run(self, source: Path, target: Path, finished: Callable[[Path], None], watch: Watcher | None = None) -> dict:
        """Denoise a file, and say how. `finished` sees the whole output just before it takes its name."""
        settings, format = self.settings, format_to_write(target.suffix)
        with open_picture(source, settings.reading, self._admitted) as picture, about(source):
            write, conversion = format.codec(format.writer or ""), convert(picture, format)
            plan = self.denoiser.plan(conversion.frames, settings.treatment)
            total = sum(frame.pixels.shape[0] * frame.pixels.shape[1] for frame in plan.frames)

            def store(bands: Iterator[np.ndarray]) -> list[str]:
                with partial.open("wb") as file:
                    sink = Sink(file, target.name, settings.quality, [])
                    write(conversion.picture, conversion.bands(_watched(bands, total, watch) if watch else bands), sink)
                return sink.notes

            with atomic.replacing(target) as partial:
                with suppress(OSError):  # a private input gets a private output, where the disk has permissions
                    partial.chmod(partial.stat().st_mode & (source.stat().st_mode | 0o600))
                if format.lossy and format.name == picture.format and not plan.all_parts and not settings.quality:
                    shutil.copyfile(source, partial)  # coding it again would change the pixels
                    notes = []
                else:
                    notes = picture.notes + conversion.notes + self.denoiser.deliver(plan, store)
                finished(partial)
        return self._facts(plan, notes)
