"""Print time and peak memory for huge images, odd inputs and long batches. It needs 3 GB of disk."""

import argparse
import contextlib
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from timing import DENOISE, collage, colour_pictures, timed

from denoisecli.evaluate import as_floats, with_noise


def report(work: str, megapixels: float, *arguments: object, repeat: int = 1) -> None:
    run = timed(*DENOISE, *arguments, repeat=repeat)
    print(f"| {work} | {run.seconds:.1f} s | {run.seconds / megapixels:.2f} | {run.megabytes:.0f} MB |", flush=True)


def write_tiled(path: str, grey: np.ndarray, height: int, width: int) -> None:
    places = np.ndindex(-(-height // 512), -(-width // 512))
    tiles = (grey[row % 5 * 512 :, column % 7 * 512 :][:512, :512] for row, column in places)
    tifffile.imwrite(path, tiles, shape=(height, width), dtype=grey.dtype, tile=(512, 512))


def varied(noisy: np.ndarray, deep: np.ndarray) -> None:
    Image.fromarray(noisy).save("a.jpg", quality=92)
    Image.fromarray(noisy[..., 1]).save("grey.png", compress_level=1)
    tifffile.imwrite("deep.tif", noisy.astype(np.uint16) * 257, compression="zlib", compressionargs={"level": 1})
    tifffile.imwrite(
        "tiny.tif",
        deep[:2976].reshape(93, 32, 125, 32).swapaxes(1, 2).reshape(-1, 32, 32)[:5000],
        imagej=True,
        metadata={"axes": "TYX"},
    )
    report("12 MP JPEG", 12, "a.jpg", repeat=2)
    report("12 MP grey PNG, `--sigma auto`", 12, "grey.png", "--sigma", "auto", repeat=2)
    report("12 MP 16-bit RGB TIFF, Deflate", 12, "deep.tif", repeat=2)
    report("5,000 frames of 32²", 5.12, "tiny.tif")


def huge(noisy: np.ndarray, deep: np.ndarray) -> None:
    Image.fromarray(np.tile(noisy, (3, 3, 1))[:6120, :8160]).save("b.jpg", quality=92)
    report("50 MP JPEG", 50, "b.jpg")
    for height, width in ((3000, 4000), (10000, 12000), (20000, 20000)):
        write_tiled("huge.tif", deep, height, width)
        report(f"{height * width // 10**6} MP 16-bit tiled TIFF", height * width / 1e6, "huge.tif")


def many(noisy: np.ndarray, _: np.ndarray) -> None:
    for count in (1000, 10000):
        Path(str(count)).mkdir()
        for number in range(count):
            Image.fromarray(noisy[number % 100 * 20 :, number // 100 * 20 :][:96, :96]).save(f"{count}/{number}.png")
        report(f"`batch` of {count:,} files of 96²", count * 96**2 / 1e6, "batch", count)
    report("the same again, with nothing to do", 92.16, "batch", 10000)


def main() -> None:
    parts = {part.__name__: part for part in (varied, huge, many)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clean", type=Path, help="a folder of clean colour photographs")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    noisy = with_noise(as_floats(collage(colour_pictures(options.clean), 3000, 4000)), 25, "scale", clip=True)
    print("| work | time | s/MP | peak memory |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in options.only:
            parts[name](noisy, noisy[..., 1].astype(np.uint16) * 12 + 100)


if __name__ == "__main__":
    main()
