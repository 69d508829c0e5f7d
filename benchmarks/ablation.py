"""Test the papers' main claims at small scale: equal steps, data and seeds for every network."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from denoisecli.train.corpus import load_corpus
from denoisecli.train.loop import train
from denoisecli.train.recipe import Budget, DataPlan, OptimiserPlan, Recipe, load_recipe
from denoisecli.train.team import join_team

_FLAT = {"kind": "addunet-flat", "width": 32}
_GREY = Recipe(_FLAT, Budget(1500), DataPlan(patch=40, batch=4, sigma=(25, 25)), OptimiserPlan(loss="charbonnier"))
_COMPACT = {**load_recipe("utdpfc-sidd").network, "width": 8, "head_width": 8, "window": 4, "sdca": [8, 4, 2]}
_REAL = Recipe(_COMPACT, Budget(600), DataPlan({"pairs": 1}, 64, 2), OptimiserPlan(loss="charbonnier", warmup=30))
RECIPES = {
    "additive": _GREY,
    "pseudo-additive": replace(_GREY, network={**_FLAT, "pseudo": True}),
    "DnCNN-17": replace(_GREY, network={"kind": "dncnn", "width": 32}),
    "UT-DPFC with SDCA": _REAL,
    "UT-DPFC without SDCA": replace(_REAL, network={**_COMPACT, "sdca": []}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clean", type=Path, nargs=2, required=True, metavar=("TRAIN", "VALIDATE"))
    for name in ("--pairs", "--validate-pairs"):
        parser.add_argument(name, type=Path, nargs=2, required=True, metavar=("NOISY", "CLEAN"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    corpus, set_aside = (
        load_corpus(options.clean[:1], options.pairs),
        load_corpus(options.clean[1:], options.validate_pairs),
    )
    print("| network | parameters | steps | PSNR by seed | mean |\n|---|---|---|---|---|")
    with join_team("auto", options.threads) as team:
        for name, recipe in RECIPES.items():
            scores = []
            for seed in range(options.seeds):
                with tempfile.TemporaryDirectory() as folder:
                    output = Path(folder, "run.safetensors")
                    network, progress = train(
                        replace(recipe, seed=seed), corpus, set_aside, output, team, validations=1
                    )
                scores.append(progress.validation_psnr or 0)
            size, each = sum(p.numel() for p in network.parameters()), ", ".join(f"{score:.2f}" for score in scores)
            print(f"| {name} | {size:,} | {progress.steps} | {each} | {sum(scores) / len(scores):.2f} |", flush=True)


if __name__ == "__main__":
    main()
