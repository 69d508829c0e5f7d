"""Training batches, cut on the device from a pool of scenes that is renewed as training goes."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from denoisecli.noise.profile import GUIDE_SIZES
from denoisecli.train.data import Batch, SceneMaker, stacked

_POOL_BATCHES = 24
"""The pool holds this many batches' worth of scenes, so that a batch rarely has two patches of one."""
_DELIVERY = 8
"""Scenes enter the pool this many at a time."""


class _Deliveries(IterableDataset):
    def __init__(self, maker: SceneMaker) -> None:
        self.maker = maker

    def __iter__(self) -> Iterator[Batch]:
        maker, plan = self.maker, self.maker.plan
        if worker := get_worker_info():
            maker.rng = maker.rng.spawn(worker.num_workers)[worker.id]
        count, side = (_DELIVERY, plan.scene) if plan.scene else (plan.batch, plan.patch)
        while True:
            noisy, clean, guide = stacked([maker.scene(side) for _ in range(count)], maker.contract.channels)
            yield Batch(noisy.half(), clean.half(), guide) if plan.scene else Batch(noisy, clean, guide)


class Batches:
    """An endless supply of batches. With `workers`, that many other processes make the scenes."""

    def __init__(self, maker: SceneMaker, device: torch.device, workers: int = 0) -> None:
        self.maker, self.device = maker, device
        self._generator = torch.Generator(device).manual_seed(int(maker.rng.integers(2**62)))
        start, cuda = "fork" if workers else None, device.type == "cuda"
        loader = DataLoader(
            _Deliveries(maker), None, num_workers=workers, multiprocessing_context=start, pin_memory=cuda
        )
        self._deliveries = (Batch(*(part.to(device, non_blocking=True) for part in batch)) for batch in loader)
        size, side = maker.plan.batch * _POOL_BATCHES, maker.plan.scene
        self._pool = torch.empty((2, size, side, side, maker.contract.channels), dtype=torch.half, device=device)
        self._guides = torch.empty((size, GUIDE_SIZES[maker.contract.guide]), device=device)
        self._taken, self._owed = 0, 0.0

    def _renew(self) -> None:
        plan, size = self.maker.plan, len(self._guides)
        self._owed += plan.batch * (1 if self._taken < size else (plan.patch / plan.scene) ** 2 / plan.reuse)
        while self._owed > 0:
            noisy, clean, guide = next(self._deliveries)
            slots = slice(self._taken % size, self._taken % size + _DELIVERY)
            self._pool[0, slots], self._pool[1, slots] = noisy.permute(0, 2, 3, 1), clean.permute(0, 2, 3, 1)
            self._guides[slots] = guide
            self._taken += _DELIVERY
            self._owed -= _DELIVERY

    def _below(self, limit: int) -> Tensor:
        """A random whole number for each patch, as (B, 1)."""
        return torch.randint(limit, (self.maker.plan.batch, 1), generator=self._generator, device=self.device)

    def _doubted(self, profile: Tensor) -> Tensor:
        """In a large image, the profile may come from far away."""
        error = torch.randn(profile.shape, generator=self._generator, device=self.device)
        error *= torch.where(self._below(100) < 15, 0.4, 0.05)
        return torch.cat([profile[:, :1] * error[:, :1].exp(), profile[:, 1:2], profile[:, 2:] + error[:, 2:] / 2], 1)

    def _cut(self) -> Batch:
        """Squares from random places in the pool, flipped and turned at random."""
        side, patch = self.maker.plan.scene, self.maker.plan.patch
        scenes, turned = self._below(min(self._taken, len(self._guides))), self._below(2)
        steps = torch.arange(patch, device=self.device)
        rows, columns = (
            (self._below(side - patch + 1) + (steps - (patch - 1) * self._below(2)).abs()) * side**power
            for power in (turned, 1 - turned)
        )
        places = (scenes * side**2 + rows)[:, :, None] + columns[:, None]  # (B, H, W)
        noisy, clean = (pixels[places].float().permute(0, 3, 1, 2) for pixels in self._pool.flatten(1, 3))
        guide = self._guides[scenes[:, 0]]
        return Batch(noisy, clean, self._doubted(guide) if self.maker.contract.guide == "profile" else guide)

    def draw(self, done: float) -> Batch:
        plan, rng = self.maker.plan, self.maker.rng
        if plan.scene:
            self._renew()
        batch = self._cut() if plan.scene else next(self._deliveries)
        if done < plan.mixup_from:
            return batch
        partners = torch.from_numpy(rng.permutation(plan.batch))
        share = torch.from_numpy(rng.beta(1.2, 1.2, (plan.batch, 1, 1, 1))).to(batch.noisy)
        noisy, clean = (part.lerp(part[partners], share) for part in batch[:2])
        return Batch(noisy, clean, batch.guide)
