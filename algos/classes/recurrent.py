"""The networks of `BiGRUClassifier`. Stored classifiers depend on their layers and names."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

CELLS = {
    "bigru": (nn.GRU, True),
    "gru": (nn.GRU, False),
    "bilstm": (nn.LSTM, True),
    "lstm": (nn.LSTM, False),
    "rnn": (nn.RNN, False),
}
CHANNELS, WIDTH = 10, 32
_KERNEL = 5


class Standardise(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))

    def fit(self, rows: Tensor) -> None:
        """With a size of 1, over all the columns together."""
        rows = rows.reshape(-1, len(self.mean))
        spread = rows.std(dim=0, correction=0)
        self.mean, self.spread = rows.mean(dim=0), torch.where(spread > 1e-6, spread, 1)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.spread


class Attentive(nn.Module):
    """A recurrent layer, scaled dot-product attention over its states, and their mean."""

    def __init__(self, cell: str, inputs: int, hidden: int) -> None:
        super().__init__()
        layer, both_ways = CELLS[cell]
        self.size = 2 * hidden if both_ways else hidden
        self.recurrent = layer(inputs, hidden, batch_first=True, bidirectional=both_ways)
        self.project = nn.Linear(self.size, 3 * self.size)

    def forward(self, steps: Tensor) -> Tensor:
        states = self.recurrent(steps)[0]
        attended = scaled_dot_product_attention(*self.project(states)[:, None].chunk(3, dim=-1))
        return (states + attended[:, 0]).mean(dim=1)


class PublishedNetwork(nn.Module):
    """The paper's network, whose recurrent layer takes one reading a step."""

    def __init__(self, cell: str, hidden: int, length: int, classes: int) -> None:
        super().__init__()
        self.values = Standardise(length)
        self.body = Attentive(cell, 1, hidden)
        self.output = nn.Linear(self.body.size, classes)

    def prepare(self, series: Tensor) -> None:
        self.values.fit(series)

    def forward(self, series: Tensor) -> Tensor:
        return self.output(self.body(self.values(series)[:, :, None]))


class ConvolutionalNetwork(nn.Module):
    """Strided convolutions find local patterns, and leave the recurrent layer a few steps.

    The output also sees the mean and the largest of each pattern, wherever in the row it occurs.
    """

    def __init__(
        self, cell: str, hidden: int, length: int, classes: int, strides: list[int]
    ) -> None:
        super().__init__()
        self.level, self.level_by_slot = Standardise(1), Standardise(length)
        self.front = nn.Sequential()
        for stride in strides:
            inputs = WIDTH if len(self.front) else CHANNELS
            convolution = nn.Conv1d(inputs, WIDTH, _KERNEL, stride, _KERNEL // 2, bias=False)
            self.front.extend([convolution, nn.BatchNorm1d(WIDTH), nn.ReLU()])
        self.body = Attentive(cell, WIDTH, hidden)
        pooled = 2 * WIDTH * len(strides)
        self.output = nn.Sequential(nn.Dropout(0.1), nn.Linear(self.body.size + pooled, classes))

    def prepare(self, series: Tensor) -> None:
        self.level.fit(series.asinh())
        self.level_by_slot.fit(series.asinh())

    def forward(self, series: Tensor) -> Tensor:
        patterns, pooled = self._channels(series), []
        for layer in self.front:
            patterns = layer(patterns)
            if isinstance(layer, nn.ReLU):
                pooled += [patterns.mean(dim=2), patterns.amax(dim=2)]
        return self.output(torch.cat([self.body(patterns.transpose(1, 2)), *pooled], dim=1))

    def _channels(self, series: Tensor) -> Tensor:
        level, above = series.asinh(), series - series.amin(dim=1, keepdim=True)
        shape, root = above / (above.amax(dim=1, keepdim=True) + 1e-4), above.sqrt()
        angle = torch.arange(series.shape[1], device=series.device) * (math.tau / series.shape[1])
        channels = [
            *(self.level(level), self.level_by_slot(level).clamp(-6, 6), 3 * shape - 1),
            _steps(level),
            *(each.expand_as(series) for each in (angle.sin(), angle.cos())),
            # These magnify what is small beside the row's range, such as a standby load.
            *((100 * shape).asinh() / 2 - 1, (100 * _steps(shape)).asinh() / 2),
            *(root / 2 - 1, _steps(root)),
        ]
        return torch.stack(channels, dim=1)


Network = ConvolutionalNetwork | PublishedNetwork


def strides_for(length: int, longest_unstrided: int = 48, most_steps: int = 8) -> list[int]:
    """Of the convolutions that take a row of that length to `most_steps` or fewer."""
    strides = [1 if length <= longest_unstrided else 2 if length <= 512 else 4]
    while (steps := length / math.prod(strides)) > most_steps:
        strides.append(4 if steps > 128 else 2)
    return strides


def _steps(series: Tensor) -> Tensor:
    return series.diff(dim=1, prepend=series[:, :1])
