"""The processes that train one model together under torchrun. Alone, a process is a team of one."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed, nn

from denoisecli.engines.devices import find_device
from denoisecli.settings import usable_cores


@dataclass(frozen=True, slots=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def workers(self) -> int:
        """How many other processes make this one's scenes. A CUDA device leaves the cores free for that.

        Only on Linux can they share the images; elsewhere each would hold its own copy.
        """
        return torch.get_num_threads() - 1 if self.device.type == "cuda" and sys.platform == "linux" else 0

    def shared(self, network: nn.Module) -> nn.Module:
        """The network, with its gradients averaged over the team."""
        return network if self.size == 1 else nn.parallel.DistributedDataParallel(network)

    def agree(self, value: float) -> float:
        """The leader's value, so that every member follows one clock."""
        if self.size == 1:
            return value
        message = torch.tensor(value, dtype=torch.float64, device=self.device)
        distributed.broadcast(message, 0)
        return message.item()


@contextmanager
def join_team(device_name: str, threads: int | None) -> Iterator[Team]:
    device = find_device(device_name)
    torch.set_num_threads(threads or max(1, usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
    alone = int(os.environ.get("WORLD_SIZE", 1)) == 1
    if device.type == "cuda":
        device = find_device(f"cuda:{(device.index or 0) if alone else os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if alone:
        yield Team(device)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Team(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
