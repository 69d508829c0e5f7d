"""Scoring files: pairs of them, and a finished output with its input."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from denoisecli.images import about, open_picture
from denoisecli.images.picture import Picture
from denoisecli.pairing import Pair
from denoisecli.score import before_and_after, compare, upright_frames
from denoisecli.settings import Reading

if TYPE_CHECKING:
    from denoisecli.pipeline import Pipeline
    from denoisecli.report.preview import Preview


@contextmanager
def _opened(reading: Reading, *paths: Path) -> Iterator[list[Picture]]:
    """The pictures, decoded side by side."""
    with ExitStack() as closing:
        with ThreadPoolExecutor(len(paths)) as pool:
            pictures = list(pool.map(lambda path: closing.enter_context(open_picture(path, reading)), paths))
        with about(paths[0]):
            yield pictures


def score_output(source: Path, target: Path, reference: Path, reading: Reading) -> dict[str, Any]:
    with _opened(reading, source, target, reference) as pictures:
        before, after, truth = map(upright_frames, pictures)
        return before_and_after(compare(before, truth), compare(after, truth))


@dataclass(frozen=True, slots=True)
class Scorer:
    reading: Reading
    pipeline: "Pipeline | None" = None
    """Denoises each image first."""
    data_range: float | None = None
    regions: bool = False
    previews: list["Preview"] = field(default_factory=list)

    def score(self, pair: Pair, with_preview: bool = False) -> dict[str, Any]:
        with _opened(self.reading, pair.image, pair.reference) as (picture, reference):
            before, truth = upright_frames(picture), upright_frames(reference)
            after, scores = truth, compare(before, truth, self.data_range, self.regions)
            if self.pipeline:
                frames, facts = self.pipeline.denoised(picture.frames)
                after = upright_frames(replace(picture, frames=frames))
                scores = before_and_after(scores, compare(after, truth, self.data_range, self.regions)) | facts
            if with_preview:
                from denoisecli.report.preview import preview

                self.previews.append(preview(pair.name, before, after))
        return {"name": pair.name, **scores, "reference": str(pair.reference)}
