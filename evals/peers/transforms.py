"""The stacked auto-encoder paper's baselines. Each value or position sent counts as one number."""

from itertools import pairwise

import numpy as np

from meterpress.base.arrays import Floats

_MOST_FOR_DICTIONARY, _ROUNDS = 1500, 8


def haar(length: int) -> Floats:
    """An orthonormal Haar basis as rows, for any length."""
    rows, spans = [np.ones(length)], [(0, length)]
    for start, stop in spans:
        if stop - start > 1:
            middle, row = (start + stop) // 2, np.zeros(length)
            row[start:middle], row[middle:stop] = 1 / (middle - start), -1 / (stop - middle)
            rows.append(row)
            spans += pairwise((start, middle, stop))
    return np.array(rows) / np.linalg.norm(rows, axis=1, keepdims=True)


class Wavelets:
    """Keeps fixed Haar coefficients or, if that is better, each row's largest half as many."""

    def __init__(self, rows: Floats, numbers: int) -> None:
        self._basis, self._mean, self._numbers = haar(rows.shape[1]), rows.mean(axis=0), numbers
        self._usual = np.argsort(-(rows @ self._basis.T).var(axis=0))[:numbers]
        fixed, adaptive = (np.sum(self._kept(rows, each) ** 2) for each in (False, True))
        self._adaptive = bool(adaptive > fixed)

    def _kept(self, rows: Floats, adaptive: bool) -> Floats:
        values = (rows - self._mean) @ self._basis.T
        if adaptive:
            ranks = np.abs(values).argsort().argsort()
            return np.where(ranks >= rows.shape[1] - self._numbers // 2, values, 0)
        return np.where(np.isin(np.arange(rows.shape[1]), self._usual), values, 0)

    def transform(self, rows: Floats) -> Floats:
        return self._kept(rows, self._adaptive)

    def inverse_transform(self, codes: Floats) -> Floats:
        return codes @ self._basis + self._mean


class KSvd:
    """A learned dictionary, of which each row takes `numbers` / 2 atoms by matching pursuit."""

    def __init__(self, rows: Floats, numbers: int, rounds: int = _ROUNDS) -> None:
        random, self._used = np.random.default_rng(0), max(numbers // 2, 1)
        self._mean, rows = rows.mean(axis=0), random.permutation(rows)[:_MOST_FOR_DICTIONARY]
        centred = rows - self._mean
        atoms = centred[: min(2 * rows.shape[1], len(rows) // 4 + self._used)]
        self._atoms = atoms / (np.linalg.norm(atoms, axis=1, keepdims=True) + 1e-12)
        for _ in range(rounds):
            codes = self.transform(rows)
            left = centred - codes @ self._atoms
            for atom, weights in zip(self._atoms, codes.T, strict=True):
                # One step of the power method, on what this atom must explain.
                if len(users := weights.nonzero()[0]):
                    own = left[users] + np.outer(weights[users], atom)
                    direction = weights[users] @ own
                    atom[:] = direction / (np.linalg.norm(direction) + 1e-12)
                    left[users] = own - np.outer(own @ atom, atom)

    def transform(self, rows: Floats) -> Floats:
        """Orthogonal matching pursuit on all rows at once."""
        gram, matches = self._atoms @ self._atoms.T, (rows - self._mean) @ self._atoms.T
        codes, chosen = np.zeros(matches.shape), np.empty((len(rows), 0), np.intp)
        for count in range(1, min(self._used, len(gram)) + 1):
            left = np.abs(matches - codes @ gram)
            np.put_along_axis(left, chosen, -1, axis=1)
            chosen = np.column_stack([chosen, left.argmax(axis=1)])
            own = gram[chosen[:, :, None], chosen[:, None]] + 1e-9 * np.eye(count)
            weights = np.linalg.solve(own, np.take_along_axis(matches, chosen, axis=1)[..., None])
            np.put_along_axis(codes, chosen, weights[..., 0], axis=1)
        return codes

    def inverse_transform(self, codes: Floats) -> Floats:
        return codes @ self._atoms + self._mean
