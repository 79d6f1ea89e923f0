"""Training one of `BiGRUClassifier`'s networks."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from meterpress.algos.classes.recurrent import ConvolutionalNetwork, PublishedNetwork
from meterpress.algos.dense import as_tensor
from meterpress.base.arrays import Floats

_BATCH, _RATE = 64, 4e-3
_CHECK_EVERY, _PATIENCE, _DECAY_STEPS, _FEWEST_STEPS = 50, 4, 100, 150
_READINGS_AT_ONCE = 1 << 16

Network = ConvolutionalNetwork | PublishedNetwork
Rows = tuple[Floats, NDArray[np.int64]]


@torch.no_grad()
def probabilities(network: Network, series: Floats) -> Floats:
    device, size = next(network.parameters()).device, max(_READINGS_AT_ONCE // series.shape[1], 1)
    logits = [network.eval()(part.to(device)) for part in as_tensor(series).split(size)]
    return torch.cat(logits).softmax(dim=1).cpu().numpy()


def log_loss(shares: Floats, labels: NDArray[np.int64]) -> float:
    return float(-np.log(shares[np.arange(len(labels)), labels] + 1e-6).mean())


def train(network: Network, seen: Rows, held: Rows, steps: int, augment: bool, rival: float) -> int:
    """Train for at most `steps`, and return how many were taken.

    The learning rate decays to zero early if the loss on `held` stops falling, or if it stays
    above twice `rival`, which is the best other model's loss.
    """
    device = next(network.parameters()).device
    series, labels = as_tensor(seen[0]).to(device), torch.from_numpy(seen[1]).to(device)
    network.prepare(series)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    step, end, losses = 0, steps, list[float]()
    while step < end:
        step += 1
        optimiser.param_groups[0]["lr"] = _RATE * min(step / 30, (end + 1 - step) / _DECAY_STEPS, 1)
        rows = torch.randint(len(series), (_BATCH,))
        logits = network.train()(_varied(series[rows]) if augment else series[rows])
        optimiser.zero_grad()
        cross_entropy(logits, labels[rows], label_smoothing=0.05).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=True)
        optimiser.step()
        if len(held[1]) and step % _CHECK_EVERY == 0 and step + _DECAY_STEPS < end:
            losses.append(log_loss(probabilities(network, held[0]), held[1]))
            stalled = min(losses[-_PATIENCE:]) > 0.99 * min(losses[:-_PATIENCE], default=np.inf)
            if stalled or (step >= _FEWEST_STEPS and min(losses) > 2 * rival):
                end = step + _DECAY_STEPS
    return step


def _varied(series: Tensor) -> Tensor:
    """Shifted by up to a 12th of their length, and scaled by about 35%."""
    count, length = series.shape
    shifts = torch.randint(-(length // 12), length // 12 + 1, (count, 1))
    slots = ((torch.arange(length) + shifts) % length).to(series.device)
    return series.gather(1, slots) * (0.3 * torch.randn(count, 1)).exp().to(series.device)
