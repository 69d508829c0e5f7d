"""Print the quality table: PSNR/SSIM of our models and their peers, on the same noisy inputs."""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from methods import PEERS, Method, method

from denoisecli.evaluate import as_floats, read_clean, read_still, scored, with_noise
from denoisecli.folders import images_at
from denoisecli.pairing import pair_up

Cases = list[tuple[np.ndarray, np.ndarray]]


def _mean(run: Method, cases: Cases, sigma: float) -> tuple[float, float]:
    scores = [scored(run(noisy, sigma), clean) for noisy, clean in cases]
    psnr, ssim = np.mean([(min(score["psnr"] or 0, 100), score["ssim"] or 0) for score in scores], 0)
    return psnr, ssim


def _tasks(options: argparse.Namespace) -> Iterator[tuple[str, Cases, list[float]]]:
    for folder, grey in [(folder, False) for folder in options.clean] + [(folder, True) for folder in options.grey]:
        pictures = {name: read_clean(path, grey) for name, path in images_at(folder).items()}
        for noise, sigma in product(options.noise, options.sigma):
            cases = [(with_noise(clean, sigma, name, clip=noise == "8-bit"), clean) for name, clean in pictures.items()]
            yield f"{'grey ' * grey}{folder.name}, σ {sigma:g}, {noise}", cases, [sigma]
    for noisy, clean in options.pairs:
        cases = [
            (read_still(pair.image), as_floats(read_still(pair.reference))) for pair in pair_up(noisy, clean).pairs
        ]
        yield noisy.parent.name, cases, options.real_sigma


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clean", type=Path, nargs="+", default=[], help="folders to add Gaussian noise to")
    parser.add_argument("--grey", type=Path, nargs="+", default=[], help="the same, turned to grey first")
    parser.add_argument("--pairs", type=Path, nargs=2, action="append", default=[], metavar=("NOISY", "CLEAN"))
    parser.add_argument("--ffdnet", type=Path, help="the folder of FFDNet's .mat files")
    parser.add_argument("--methods", nargs="+", default=["addunet-gauss", "addunet-camera", *PEERS])
    parser.add_argument("--sigma", type=float, nargs="+", default=[15, 25, 50])
    parser.add_argument("--noise", nargs="+", choices=["float", "8-bit"], default=["float", "8-bit"])
    parser.add_argument("--real-sigma", type=float, nargs="+", default=[5, 10, 15, 25, 50], help="peers get the best")
    options = parser.parse_args()
    if "FFDNet" in options.methods and not options.ffdnet:
        parser.error("FFDNet needs --ffdnet")
    methods = {name: method(name, options.ffdnet) for name in options.methods}
    print(f"| set | {' | '.join(methods)} |\n|---|{'---|' * len(methods)}")
    for title, cases, sigmas in _tasks(options):
        told = {name: sigmas if name in PEERS or name == "addunet-gauss" else sigmas[:1] for name in methods}
        cells = [max(_mean(run, cases, sigma) for sigma in told[name]) for name, run in methods.items()]
        print(f"| {title} | {' | '.join(f'{psnr:.2f}/{ssim:.3f}' for psnr, ssim in cells)} |", flush=True)


if __name__ == "__main__":
    main()
