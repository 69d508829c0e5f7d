"""The Python interface: a model, ready to denoise arrays and frames."""

import math
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from denoisecli.engines import Engine, open_engine
from denoisecli.errors import DeviceError, DeviceMemoryError, ImageError
from denoisecli.frames import Frame, array_frames, assembled
from denoisecli.models import Model, find_model
from denoisecli.schedule import Plan, Tiler, run_rows
from denoisecli.settings import Compute, Treatment, parse_sigma
from denoisecli.survey import Survey, survey_channel
from denoisecli.sweep import Part

T = TypeVar("T")

_FAINTEST_NOISE = {"int8": (3, math.inf), "bf16": (3, 20), "fp16": (3, 20), "fp32": (0, 0)}
"""The noise, in 255ths of the scale, below which a precision's rounding would show: in 8-bit data, and in deeper."""
_SMALLEST_RETRY = 128


class Denoiser:
    """Denoises arrays with one model. It may be called from several threads.

    `model` is a catalogue name, a checkpoint's path or an hf:// address.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = "addunet-camera",
        *,
        device: str = "auto",
        precision: str = "auto",
        tile: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.compute = Compute(device, precision, tile, threads)
        self.model = model if isinstance(model, Model) else find_model(os.fspath(model))
        self.engine: Engine = open_engine(self.model, self.compute)
        if precision not in ("auto", *self.engine.precisions):
            known = ", ".join(self.engine.precisions)
            raise DeviceError(f"{self.engine.label} cannot run {self.model.name} in {precision}, only in {known}")
        tile = tile or (self.model.tile if self.model.contract.radius is None else self.engine.tile)
        measured = self.model.entry and self.model.entry.int8
        automatic = [name for name in self.engine.precisions if name != "int8" or measured]
        self._precisions = automatic if precision == "auto" else [precision]
        self._tiler = Tiler(self.engine, self.model.contract, tile, self.engine.batch, exact=precision == "fp32")
        self._pool = ThreadPoolExecutor(self.engine.workers, "denoise")

    def prepare(self) -> None:
        """Get the engine ready now, and not at the first image."""
        self.engine.prepare(self._precisions[0])

    @property
    def takes_sigma(self) -> bool:
        return self.model.contract.guide == "sigma"

    def __call__(
        self, image: ArrayLike, sigma: float | str | None = None, strength: float = 1.0, axes: str | None = None
    ) -> np.ndarray:
        """Denoise an (H, W) or (H, W, C) array, and return one of the same shape and dtype.

        Three channels are RGB and four RGBA; any other number are separate grey planes. `axes` names another
        layout, such as "TCYX". `sigma` is in 255ths of the dtype's range; floats are nominally 0..1.
        """
        array, treatment = np.asarray(image), Treatment(parse_sigma(sigma), strength)
        if axes is None and array.ndim not in (2, 3):
            raise ImageError(f"an array of shape {array.shape} is not (H, W) or (H, W, C): name its axes")
        axes = (axes or "YXS"[: array.ndim]).upper()
        if sigma is not None and not self.takes_sigma:
            warnings.warn(f"{self.model.name} is blind and takes no sigma", stacklevel=2)
        plan = self.plan(array_frames(array, axes), treatment)
        for doubt in {part.survey.doubt for part in plan.all_parts} - {None}:
            warnings.warn(str(doubt), stacklevel=2)
        return self.deliver(plan, lambda bands: assembled(plan.frames, bands, array.shape, axes))

    def _precision(self, survey: Survey, frame: Frame) -> str:
        deep = frame.pixels.dtype.itemsize > 1
        safe = (name for name in self._precisions if 255 * survey.noise >= _FAINTEST_NOISE[name][deep])
        return next(safe, self._precisions[-1])

    def plan(self, frames: Sequence[Frame], treatment: Treatment) -> Plan:
        plan, channels = Plan(frames, treatment.strength), defaultdict(list)
        if treatment.strength == 0 or (treatment.sigma == 0 and self.takes_sigma):
            return plan
        for frame in frames:
            if frame.pixels.dtype != bool:
                channels[frame.channel].append(frame)
        for channel, members in channels.items():
            surveys = survey_channel(members, treatment.sigma, self.model.contract)
            plan.parts[channel] = [
                Part(samples, survey, self._precision(survey, members[0])) for samples, survey in surveys
            ]
        return plan

    def deliver(self, plan: Plan, consume: Callable[[Iterator[np.ndarray]], T]) -> T:
        """Give `consume` the plan's bands. If the device runs out of memory, it starts again with smaller tiles."""
        while True:
            tiler = self._tiler
            bands = run_rows(tiler.rows(plan), self._pool, 2 * self.engine.workers)
            try:
                return consume(bands)
            except DeviceMemoryError:
                if tiler.batch == 1 and tiler.tile <= _SMALLEST_RETRY:
                    raise
                self._tiler = replace(tiler, tile=tiler.tile if tiler.batch > 1 else tiler.tile // 2, batch=1)
            finally:
                bands.close()

    def stop(self) -> None:
        """End the work of every thread that is using this denoiser, for good."""
        self._pool.shutdown(wait=False, cancel_futures=True)
