"""The training state that a killed run resumes from: a checkpoint that also holds the optimiser."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import nn
from torch.optim import Optimizer

from denoisecli.checkpoint import Header, read_header
from denoisecli.errors import UsageError
from denoisecli.nets.storage import save_tensors
from denoisecli.records import parse
from denoisecli.train.recipe import Recipe


def state_path(output: Path) -> Path:
    return output.with_name(output.name + ".state")


def stored_run(path: Path) -> tuple[Recipe, dict[str, Any]]:
    """The recipe that a run began with, and its progress."""
    header = read_header(path)
    if header is None or "recipe" not in header.training:
        raise UsageError(f"{path}: not a training state; delete it or choose another output")
    progress = dict(header.training)
    return parse(Recipe, progress.pop("recipe")), progress


def save_state(path: Path, network: nn.Module, optimisers: list[Optimizer], header: Header) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for optimiser in optimisers:
        for index, slots in optimiser.state_dict()["state"].items():
            tensors.update({f"{type(optimiser).__name__}/{index}/{name}": value for name, value in slots.items()})
    save_tensors(path, tensors, header)


def load_state(path: Path, network: nn.Module, optimisers: list[Optimizer]) -> None:
    tree: dict[str, dict[Any, Any]] = defaultdict(dict)
    for key, value in safetensors.torch.load_file(path).items():
        owner, *names = key.split("/")
        if owner == "network":
            tree[owner][names[0]] = value
        else:
            tree[owner].setdefault(int(names[0]), {})[names[1]] = value
    network.load_state_dict(tree["network"])
    for optimiser in optimisers:
        optimiser.load_state_dict({**optimiser.state_dict(), "state": tree[type(optimiser).__name__]})
