"""The options that commands share, in groups that a command takes as one argument."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from denoisecli.settings import PRECISIONS, Compute, Reading, Settings, Treatment, parse_sigma

MODEL_HELP = "A catalogue name, a checkpoint's path, or hf://owner/repo/file[@revision]."
ModelOption = Annotated[str | None, Option("--model", "-m", help=MODEL_HELP)]
DeviceOption = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
ThreadsOption = Annotated[int | None, Option(min=1, help="CPU threads. Default: every usable core.")]
QuietOption = Annotated[bool, Option("--quiet", "-q", help="Print no progress or messages, only results and errors.")]
JsonOption = Annotated[bool, Option("--json", help="Print the results as one JSON object.")]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace files that denoise did not write.")]
QualityOption = Annotated[
    int | None, Option(min=1, max=100, help="For lossy formats. Default: JPEG 95, AVIF and HEIC 90, WebP lossless.")
]
ReferenceOption = Annotated[
    Path | None, Option(help="Clean file or folder: also print PSNR and SSIM, before and after.")
]
ReportOption = Annotated[Path | None, Option(metavar="FILE.html", help="Write a self-contained before/after page.")]


@dataclass(frozen=True)
class ComputeOptions:
    device: DeviceOption = "auto"
    precision: Annotated[str, Option(help=f"{', '.join(PRECISIONS)}. auto: the fastest that does not show.")] = "auto"
    tile: Annotated[int | None, Option(help="The side of a tile, in pixels. Default: chosen for the device.")] = None
    threads: ThreadsOption = None

    def compute(self) -> Compute:
        return Compute(self.device, self.precision, self.tile, self.threads)


@dataclass(frozen=True)
class _ModelOptions:
    model: ModelOption = None
    sigma: Annotated[
        str | None,
        Option("--sigma", "-s", metavar="N|auto", help="Gaussian noise level, in 255ths of the format's range."),
    ] = None
    strength: Annotated[float, Option(help="How much of the change to keep, from 0 to 1.")] = 1.0


@dataclass(frozen=True)
class DenoiseOptions(ComputeOptions, _ModelOptions):
    axes: Annotated[str | None, Option(help="The axes of a .npy array, such as TYX or CYX; S is for RGB.")] = None
    max_pixels: Annotated[int, Option(min=1, help="Refuse a frame with more pixels.")] = Reading().max_pixels
    max_frames: Annotated[int, Option(min=1, help="Refuse a file with more frames.")] = Reading().max_frames

    def settings(self, quality: int | None = None) -> Settings:
        treatment = Treatment(parse_sigma(self.sigma), self.strength)
        reading = Reading(self.max_pixels, self.max_frames, self.axes)
        return Settings(self.model, self.compute(), treatment, reading, quality)


@dataclass(frozen=True)
class OutputOptions:
    json: JsonOption = False
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the results as CSV.")] = None
    quiet: QuietOption = False
    overwrite: OverwriteOption = False


def grouped(command: Callable[..., Any]) -> Callable[..., Any]:
    """Show Typer the fields of each dataclass argument as options, and hand the command the dataclass."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in own.items() if dataclasses.is_dataclass(p.annotation)}
    flat = [
        member.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in own.items()
        for member in (inspect.signature(groups[name]).parameters.values() if name in groups else [parameter])
    ]

    @functools.wraps(command)
    def regrouped(**values: Any) -> Any:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
        return command(**values)

    regrouped.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    regrouped.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return regrouped
