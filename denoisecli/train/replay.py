"""A training step recorded as a CUDA graph. Our networks are so small that launching their kernels outlasts them."""

from collections.abc import Callable

import torch
from torch import Tensor

from denoisecli.train.data import Batch

_REHEARSALS = 3
"""Steps that run as usual first, so that kernels are chosen and the optimisers have their state."""


class Replay:
    """Does what `step` does, for batches of one shape. Its result holds until the next call."""

    def __init__(self, step: Callable[[Batch], Tensor], device: torch.device) -> None:
        self._step, self._calls = step, 0
        self._stream, self._graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()

    def __call__(self, batch: Batch) -> Tensor:
        self._calls += 1
        if self._calls <= _REHEARSALS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                loss = self._step(batch)
            self._stream.synchronize()
            return loss
        if self._calls == _REHEARSALS + 1:
            self._batch = Batch(*(part.clone() for part in batch))
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._loss = self._step(self._batch)
        for kept, part in zip(self._batch, batch, strict=True):
            kept.copy_(part)
        self._graph.replay()
        return self._loss
