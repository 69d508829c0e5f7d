"""One optimisation step, in mixed precision where the device has it."""

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from denoisecli.engines.devices import fast_dtype
from denoisecli.train.data import Batch
from denoisecli.train.muon import Muon
from denoisecli.train.recipe import OptimiserPlan
from denoisecli.train.replay import Replay


def predict(network: nn.Module, noisy: Tensor, guide: Tensor) -> Tensor:
    """Denoise a batch. A grey image, given as equal channels, gets the mean of the channels back."""
    dtype = fast_dtype(noisy.device)
    with torch.autocast(noisy.device.type, dtype, enabled=dtype != torch.float32):
        result = network(noisy, guide)
    grey = (noisy[:, :1, ::4, ::4] == noisy[:, :, ::4, ::4]).flatten(1).all(1)[:, None, None, None]
    return torch.where(grey, result.mean(1, keepdim=True), result)


@torch.no_grad()
def mean_psnr(network: nn.Module, batches: list[Batch], device: torch.device) -> float:
    network.eval()
    errors = []
    for noisy, clean, guide in batches:
        result = predict(network, noisy.to(device), guide.to(device)).cpu()
        errors.append((result.clamp(min(0, float(clean.min())), max(1, float(clean.max()))) - clean).square().mean())
    network.train()
    return float(-10 * (torch.stack(errors) + 1e-10).log10().mean())


def loss_of(plan: OptimiserPlan, result: Tensor, batch: Batch) -> Tensor:
    squared = (result - batch.clean).square()
    if plan.loss == "charbonnier":
        return (squared + 1e-6).sqrt().mean()
    if plan.loss == "mse":
        return squared.mean()
    floor = plan.floor * (batch.noisy - batch.clean).square().mean((1, 2, 3)) + (1 / 255) ** 2
    return (squared.mean((1, 2, 3)) + floor).log().mean()


def _is_inner(name: str, weight: Tensor) -> bool:
    """A full matrix between hidden features: not a stem, head, depthwise kernel or table."""
    return name.endswith("weight") and weight.ndim > 1 and min(weight.shape[:2]) > 12 and "character" not in name


class Stepper:
    """With `compiled`, torch fuses the network's kernels, and a lone CUDA device replays the step as one graph."""

    def __init__(self, network: nn.Module, plan: OptimiserPlan, device: torch.device, compiled: bool = False) -> None:
        self.network, self.plan, self.device = network, plan, device
        dtype, cuda = fast_dtype(device), device.type == "cuda"
        replays = compiled and cuda and dtype == torch.bfloat16 and not isinstance(network, DistributedDataParallel)
        named = dict(network.named_parameters())
        inner = [named.pop(name) for name in list(named) if plan.muon_rate and _is_inner(name, named[name])]
        rates = [torch.zeros((), device=device) for _ in range(2)]  # as tensors, so that a replay sees them change
        self.optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(named.values(), rates[0], weight_decay=plan.weight_decay, capturable=cuda)
        ]
        if inner:
            products = dtype if dtype == torch.bfloat16 else torch.float32
            self.optimisers.append(Muon(inner, rates[1], plan.weight_decay, products))
        self._scaler = torch.amp.GradScaler(device.type, enabled=dtype == torch.float16)
        self._loss = torch.compile(self._plain_loss, dynamic=False) if compiled else self._plain_loss
        self._descend = Replay(self._plain_descent, device) if replays else self._plain_descent

    def _plain_loss(self, batch: Batch) -> Tensor:
        return loss_of(self.plan, predict(self.network, batch.noisy, batch.guide), batch)

    def _plain_descent(self, batch: Batch) -> Tensor:
        self.network.zero_grad()
        loss = self._loss(batch)
        self._scaler.scale(loss).backward()
        for optimiser in self.optimisers:
            self._scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for weight in self.network.parameters():
            if weight.grad is not None:
                weight.grad.nan_to_num_(0)  # clipping turns a gradient that overflowed to zeros and NaN
        for optimiser in self.optimisers:
            self._scaler.step(optimiser)
        self._scaler.update()
        return loss.detach()

    def step(self, batch: Batch, rate_share: float) -> Tensor:
        """The batch's loss. A GPU may still be working on it."""
        for optimiser, rate in zip(self.optimisers, (self.plan.rate, self.plan.muon_rate), strict=False):
            optimiser.param_groups[0]["lr"].fill_(rate * rate_share)
        return self._descend(Batch(*(part.to(self.device) for part in batch)))
