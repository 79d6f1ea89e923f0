"""Training one of `BiGRUClassifier`'s networks."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from tqdm import trange

from meterpress.algos.classes.recurrent import Network
from meterpress.algos.dense import as_tensor
from meterpress.base.arrays import Floats, Longs

_BATCH, _LONG_BATCH, _LONG = 64, 32, 256
_WARM_UP, _CHECK_EVERY, _PATIENCE, _DECAY_STEPS, _FEWEST_STEPS = 30, 50, 4, 100, 150
_READINGS_AT_ONCE = 1 << 16


@torch.no_grad()
def probabilities(network: Network, series: Floats) -> Floats:
    device, size = next(network.parameters()).device, max(_READINGS_AT_ONCE // series.shape[1], 1)
    logits = [network.eval()(part.to(device)) for part in as_tensor(series).split(size)]
    return torch.cat(logits).softmax(dim=1).cpu().numpy()


def log_loss(shares: Floats, labels: Longs) -> float:
    return float(-np.log(shares[np.arange(len(labels)), labels] + 1e-6).mean())


@dataclass
class EarlyStop:
    """Watches a network's loss on rows that it does not learn from.

    Alone, a network stops once that loss no longer falls. Beside other members it goes on, since
    its vote still improves then, unless its loss stays above twice that of the best `rival`.
    """

    series: Floats
    labels: Longs
    rival: float | None
    losses: list[float] = field(default_factory=list)

    def is_due(self, network: Network) -> bool:
        losses = self.losses
        losses.append(log_loss(probabilities(network, self.series), self.labels))
        if self.rival is None:
            return min(losses[-_PATIENCE:]) > 0.99 * min(losses[:-_PATIENCE], default=np.inf)
        return len(losses) * _CHECK_EVERY >= _FEWEST_STEPS and min(losses) > 2 * self.rival


def train(
    network: Network,
    series: Floats,
    targets: Floats,
    steps: int,
    rate: float,
    augment: bool,
    stop: EarlyStop | None = None,
) -> int:
    """Learn each row's class probabilities for at most `steps`, and return how many were taken.

    The learning rate falls to zero over the second half, or soon after `stop` says so.
    """
    device = next(network.parameters()).device
    rows, wanted = as_tensor(series).to(device), as_tensor(targets).to(device)
    batch = _LONG_BATCH if series.shape[1] > _LONG else _BATCH
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    end, decay = steps, steps / 2
    for step in trange(1, steps + 1, desc="training the network", leave=False, disable=None):
        pace = min(step / min(_WARM_UP, decay), (end + 1 - step) / decay, 1)
        optimiser.param_groups[0]["lr"] = rate * pace
        drawn = torch.randint(len(rows), (batch,))
        logits = network.train()(_varied(rows[drawn]) if augment else rows[drawn])
        optimiser.zero_grad()
        cross_entropy(logits, wanted[drawn], label_smoothing=0.03).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=True)
        optimiser.step()
        if step == end:
            break
        if stop and step % _CHECK_EVERY == 0 and step + _DECAY_STEPS < end and stop.is_due(network):
            end, decay = step + _DECAY_STEPS, _DECAY_STEPS / pace
    return end


def _varied(series: Tensor) -> Tensor:
    """Shifted by up to a 12th of their length, and scaled by about 15%."""
    count, length = series.shape
    shifts = torch.randint(-(length // 12), length // 12 + 1, (count, 1))
    slots = ((torch.arange(length) + shifts) % length).to(series.device)
    return series.gather(1, slots) * (0.15 * torch.randn(count, 1)).exp().to(series.device)
