"""What the meters that move like a meter did during its gap."""

from collections.abc import Iterator

import numpy as np

from meterpress.algos.gaps.around import Around
from meterpress.algos.gaps.levels import to_levels
from meterpress.algos.gaps.masks import or_zero
from meterpress.base.arrays import Floats
from meterpress.base.kernels import summing

_PEERS = 8


def from_peers(residuals: Floats, around: Around) -> Iterator[Floats]:
    """Each meter's residuals as the others' predict them: by regression, and by its best peers."""
    spread = mean_sizes(residuals) + 1e-9
    scores = to_levels(or_zero(residuals) / spread[:, None])
    covariance = (scores @ scores.T).astype(float) / scores.shape[1]
    variances = covariance.diagonal() + 1e-9
    ridge = variances.mean() * (0.3 + 3 * len(scores) / scores.shape[1])
    precision = np.linalg.inv(covariance + ridge * np.eye(len(scores)))
    regression = np.eye(len(scores)) - precision / precision.diagonal()[:, None]
    yield around.at(regression.astype(np.float32) @ scores) * spread[around.rows]

    correlation = covariance / np.sqrt(np.outer(variances, variances))
    np.fill_diagonal(correlation, 0)
    peers = np.argsort(-correlation, axis=1)[:, :_PEERS]
    ranked = np.take_along_axis(correlation, peers, axis=1).astype(np.float32)
    flat = (peers.T * scores.shape[1])[:, around.rows] + around.columns
    weights = (ranked.T.clip(min=0) ** 4)[:, around.rows] * ~np.isnan(residuals.take(flat))
    weighted = weights * scores.take(flat)
    for count in (2, _PEERS):
        total = weights[:count].sum(axis=0)
        yield (
            weighted[:count].sum(axis=0) / np.where(total > 0, total, np.nan) * spread[around.rows]
        )
    yield ranked[around.rows, 0]


@summing
def mean_sizes(residuals: Floats) -> Floats:
    """Each row's mean absolute value."""
    sizes = np.empty(len(residuals), np.float32)
    for row in range(len(residuals)):
        total = count = np.float32(0)
        for at in range(residuals.shape[1]):
            size = abs(residuals[row, at])
            total += size if size >= 0 else np.float32(0)
            count += np.float32(size >= 0)
        sizes[row] = total / count if count else 0
    return sizes
