"""The published high-rate experiments, in floats: 256 readings to 50 latents."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.decomposition import TruncatedSVD

from meterpress.algos.high_rate import VARIANTS, FrequencySelectiveAutoEncoder, HighRateAutoEncoder
from meterpress.algos.latent_analysis import DecoderSelector, SpatialCompressor, entropy
from meterpress.algos.streams import Floats, charged, cut, join

WINDOW, LATENTS, OVERLAP, SMOOTH = 256, 50, 130, 5
_FLOAT_BYTES, _MOST_WINDOWS, _STEPS = 4, 30_000, 2000

Row = dict[str, object]


class Experiments:
    """`seen` and `unseen` have one meter's stream a row, with no gaps."""

    def __init__(self, seen: Floats, unseen: Floats) -> None:
        hop = max(seen.size // _MOST_WINDOWS, 1)
        self._seen, self._unseen = seen, unseen
        self._windows = np.vstack([cut(each, WINDOW, max(WINDOW - hop, 0)) for each in seen])
        self._vanilla = self._fit("vanilla", 2)

    def models(self) -> Iterator[Row]:
        svd = TruncatedSVD(LATENTS, random_state=0).fit(self._windows)
        plain = self._error(lambda windows: svd.inverse_transform(svd.transform(windows)))
        yield {"Model": "Truncated SVD", "One": plain, "Two sections": ""}
        for variant in VARIANTS:
            pair = (
                self._fit(variant, 1),
                self._vanilla if variant == "vanilla" else self._fit(variant, 2),
            )
            one, two = (self._error(_round_trip(each)) for each in pair)
            yield {"Model": variant, "One": one, "Two sections": two}

    def preparation(self) -> Iterator[Row]:
        for smooth, model in ((1, self._vanilla), (SMOOTH, self._fit("vanilla", 2, SMOOTH))):
            for overlap in (0, OVERLAP):
                yield {
                    "Smoothing": smooth,
                    "Overlap": overlap,
                    "Bytes for 256 readings": round(
                        charged(LATENTS * _FLOAT_BYTES, WINDOW, overlap)
                    ),
                    "MAE": self._error(_round_trip(model), overlap),
                }

    def latents(self) -> Iterator[Row]:
        """The section guessed from latents alone, and entropies in bits at the readings' own step."""
        windows = np.vstack([cut(each, WINDOW) for each in self._unseen])
        sections, latents = self._vanilla.encode(windows)
        selector = DecoderSelector().fit(*self._vanilla.encode(self._windows[::10])[::-1])
        step = np.diff(np.unique(windows)).min()
        scales = np.array([each.scale_ for each in self._vanilla.autoencoders_])[sections, None]
        series = windows, latents * scales, self._vanilla.decode(sections, latents)
        yield {"Section guessed": f"{(selector.predict(latents) == sections).mean():.3f}"} | {
            name: f"{entropy(values, step):.2f}"
            for name, values in zip(("Original", "Latent", "Reconstructed"), series, strict=True)
        }

    def spatial(self) -> Iterator[Row]:
        """On one auto-encoder, since latents of different sections do not line up."""
        [model] = self._fit("vanilla", 1).autoencoders_
        taught, asked = (
            np.stack([model.transform(cut(each, WINDOW)) for each in streams], axis=1)
            for streams in (self._seen, self._unseen)
        )
        for components in range(len(self._seen), 0, -1):
            compressor = SpatialCompressor(components).fit(taught)
            latents = compressor.inverse_transform(compressor.transform(asked)).swapaxes(0, 1)
            restored = [
                join(model.inverse_transform(each), self._unseen.shape[1]) for each in latents
            ]
            yield {"Components": components, "MAE": f"{np.abs(restored - self._unseen).mean():.1f}"}

    def _fit(self, variant: str, sections: int, smooth: int = 1) -> FrequencySelectiveAutoEncoder:
        one = HighRateAutoEncoder(
            LATENTS, variant=variant, smooth=smooth, steps=_STEPS, random_state=0
        )
        return FrequencySelectiveAutoEncoder(one, sections).fit(self._windows)

    def _error(self, round_trip: Any, overlap: int = 0) -> str:
        """Against the readings as they were, never the smoothed ones."""
        restored = [
            join(round_trip(cut(n, WINDOW, overlap)), len(n), overlap) for n in self._unseen
        ]
        return f"{np.abs(restored - self._unseen).mean():.1f}"


def _round_trip(model: FrequencySelectiveAutoEncoder) -> Any:
    return lambda windows: model.decode(*model.encode(windows))
