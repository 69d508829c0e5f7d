"""Print what `denoise adapt` gains over the default model, on frames that it never saw."""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from timing import DENOISE

from denoisecli.evaluate import read_clean
from denoisecli.folders import images_at
from denoisecli.pairing import pair_up


def _output(*arguments: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*DENOISE, *map(str, arguments)], check=True, capture_output=True, text=True)


def _heavy_tailed(clean: Path, folder: Path) -> Path:
    """Student's t with three degrees of freedom and a scale of 12 levels, in 8-bit files."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for path in images_at(clean).values():
        levels = read_clean(path).squeeze() * 255
        noisy = np.rint(levels + 12 * rng.standard_t(3, levels.shape)).clip(0, 255)
        Image.fromarray(noisy.astype(np.uint8)).save(folder / f"{path.stem}.png")
    return folder


def _measure(title: str, noisy: Path, clean: Path, extra: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        seen, unseen, model = Path(name, "seen"), Path(name, "unseen"), Path(name, "mine.safetensors")
        seen.mkdir()
        unseen.mkdir()
        for number, pair in enumerate(pair_up(noisy, clean).pairs):
            shutil.copy(pair.image, unseen if number % 2 else seen)
        verdict = _output("adapt", seen, "-o", model, *extra).stderr.splitlines()[-1].split(": ", 1)[1]
        scores = (
            json.loads(_output("score", unseen, clean, "-m", m, "--json").stdout) for m in ("addunet-camera", model)
        )
        before, after = (score["mean"]["psnr"] for score in scores)
    print(f"| {title} | {before:.2f} | {after:.2f} | {verdict} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to denoise adapt.")
    parser.add_argument("--clean", type=Path, help="a folder to add heavy-tailed noise to")
    parser.add_argument("--pairs", type=Path, nargs=2, action="append", default=[], metavar=("NOISY", "CLEAN"))
    options, extra = parser.parse_known_args()
    print("| noise | default | adapted | its own check |\n|---|---|---|---|")
    if options.clean:
        with tempfile.TemporaryDirectory() as folder:
            _measure(
                f"{options.clean.name}, heavy-tailed",
                _heavy_tailed(options.clean, Path(folder, "t")),
                options.clean,
                extra,
            )
    for noisy, clean in options.pairs:
        _measure(noisy.parent.name, noisy, clean, extra)


if __name__ == "__main__":
    main()
