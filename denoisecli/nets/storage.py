"""Networks to and from checkpoint files."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from denoisecli import atomic
from denoisecli.checkpoint import Header
from denoisecli.errors import ModelError
from denoisecli.nets import Network, build


def save_tensors(path: Path, tensors: dict[str, Tensor], header: Header) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    atomic.write_bytes(path, safetensors.torch.save(plain, header.to_metadata()))


def save_network(path: Path, network: Network, header: Header) -> None:
    """Write the kernels as float16, which halves the file; the small tensors stay as they are."""
    state = network.state_dict()
    save_tensors(path, {name: value.half() if value.ndim > 1 else value for name, value in state.items()}, header)


def load_network(path: Path, header: Header) -> Network:
    tensors = safetensors.torch.load_file(path)
    with torch.random.fork_rng(devices=[]):
        network = build(header.config)
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise ModelError(f"{path}: its tensors do not fit the network that it describes") from error
    return network.eval()
