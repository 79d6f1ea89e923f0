"""Chronos-2, a pretrained forecaster, as the gap filler's peer. It needs chronos-forecasting."""

import numpy as np

from meterpress.base.arrays import Floats

_MODEL, _BATCH = "amazon/chronos-2", 16
# The middles of ten equally likely ranges, so that their mean stands for the expected reading.
_QUANTILES = [round(0.05 + n / 10, 2) for n in range(10)]


def chronos_estimates(before: Floats, after: Floats, length: int) -> Floats:
    """A row for each gap, from the readings on either side of it, in which NaN is missing.

    Each gap is forecast forwards and backwards, and the nearer side counts for more.
    """
    from chronos import Chronos2Pipeline

    pipeline = Chronos2Pipeline.from_pretrained(_MODEL, device_map="cpu")

    def forecast(contexts: Floats) -> Floats:
        series = list(np.ascontiguousarray(contexts, np.float32))
        quantiles, _ = pipeline.predict_quantiles(series, length, _QUANTILES, batch_size=_BATCH)
        return np.concatenate([each.numpy().mean(axis=2) for each in quantiles])

    late = np.arange(1, length + 1) / (length + 1)
    return (1 - late) * forecast(before) + late * forecast(after[:, ::-1])[:, ::-1]
