"""How the commands that denoise or score hand over their results."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from denoisecli.cli.console import say
from denoisecli.cli.options import OutputOptions
from denoisecli.errors import UsageError
from denoisecli.outputs import Output, protect
from denoisecli.report.results import Row, as_csv, as_json, as_text, means

if TYPE_CHECKING:
    from denoisecli.pipeline import Pipeline
    from denoisecli.report.preview import Preview


def method(rows: Sequence[Row]) -> str:
    """Which model, σ, device and precision made these results."""
    if not (rows := [row for row in rows if "model" in row]):
        return ""
    sigmas = sorted({row["sigma"] for row in rows} - {None})
    sigma = "no σ" if not sigmas else f"σ {sigmas[0]:g}" + (f" to {sigmas[-1]:g}" if len(sigmas) > 1 else "")
    devices = " and ".join(sorted({row["device"] for row in rows}))
    precisions = "+".join(sorted({name for row in rows for name in (row["precision"] or "").split("+") if name}))
    return ", ".join(filter(None, [rows[0]["model"], sigma, devices, precisions]))


class Presenter:
    """Made before the work, so that a file which may not be written is refused before it."""

    def __init__(
        self, options: OutputOptions, report: Path | None, inputs: Iterable[Path], outputs: Iterable[Path] = ()
    ) -> None:
        self.options = options
        named = [path for path in (options.csv, report) if path]
        protect(inputs, named)
        places = {path.resolve() for path in named}
        if len(places) < len(named) or (places and any(path.resolve() in places for path in outputs)):
            raise UsageError("--csv, --report and the images need a file each")
        self._csv, self._report = (path and Output(path, options.overwrite) for path in (options.csv, report))

    def say(self, message: str) -> None:
        say(message, self.options.quiet)

    def check_sigma(self, pipeline: "Pipeline") -> None:
        if pipeline.settings.treatment.sigma is not None and pipeline.model.contract.guide != "sigma":
            say(f"{pipeline.model.name} is blind and takes no σ, so --sigma has no effect")

    def tell(self, row: Row) -> None:
        """What there is to say about one image."""
        if "error" in row:
            say(f"error: {row['error']}")
        for note in row.get("notes", []):
            say(f"{row['name']}: {note}")

    def present(
        self,
        rows: Sequence[Row],
        previews: Callable[[], Sequence["Preview"]] = list,
        text: str | None = None,
        denoised: bool = True,
        **extra: Any,
    ) -> int:
        """Print and write the results, and give the exit status."""
        if self.options.json:
            print(as_json({"images": rows, "mean": means(rows), **extra}))
        elif text or any("psnr" in row for row in rows):
            print(text or as_text(rows))
        if self._csv:
            self._csv.write(as_csv(rows))
        if self._report:
            from denoisecli.report.page import as_html

            self._report.write(as_html(method(rows) or f"{len(rows)} images", rows, previews(), denoised))
        return int(any("error" in row for row in rows))
