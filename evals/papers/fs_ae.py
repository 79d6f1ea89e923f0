"""The frequency-selective auto-encoder's experiments, in floats: 256 readings to 50 latents."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d
from sklearn.decomposition import PCA, TruncatedSVD

from meterpress.algos.gaps.masks import interpolate
from meterpress.algos.high_rate.autoencoders import (
    FrequencySelectiveAutoEncoder,
    HighRateAutoEncoder,
)
from meterpress.algos.high_rate.latent_analysis import DecoderSelector, SpatialCompressor, entropy
from meterpress.algos.high_rate.streams import charged, cut, join
from meterpress.base.arrays import Floats
from meterpress.base.errors import MeterpressError
from meterpress.base.stamps import spell_interval
from meterpress.evals.papers.claims import Record
from meterpress.evals.report import plots
from meterpress.flows.train.job import Given
from meterpress.readings.gridding import HIGH_RATE_BELOW, float_grid, to_float_windows

WINDOW, LATENTS, OVERLAP, SMOOTH, TRAINED = 256, 50, 130, 5, 0.8
_FLOAT_BYTES, _MOST_WINDOWS, _STEPS, _MOST_METERS, _FEWEST_WINDOWS = 4, 30_000, 2000, 8, 40
# The paper's MAE on DRED, in watts: by one auto-encoder, and by two.
_TABLE_7 = {"vanilla": (4.72, 4.60), "sparse": (4.88, 5.75), "variational": (9.05, 7.68)}

RoundTrip = Callable[[Floats], Floats]


def run(given: Given, record: Record) -> None:
    table = given.table()
    days = to_float_windows(table, float_grid(table, WINDOW))
    streams = [days.values[days.meters == n].ravel() for n in range(days.meters.max() + 1)]
    streams = sorted(streams, key=len, reverse=True)[:_MOST_METERS]
    streams = [each for each in streams if 2 * len(each) >= len(streams[0])]
    if days.grid.interval >= HIGH_RATE_BELOW or len(streams[-1]) < _FEWEST_WINDOWS * WINDOW:
        raise MeterpressError(
            f"fs-ae needs {_FEWEST_WINDOWS * WINDOW:,} readings a meter, under a minute apart; "
            f"{table.source} has {len(streams[-1]):,}, {spell_interval(days.grid.interval)} apart"
        )
    whole = interpolate(np.array([each[: len(streams[-1])] for each in streams]))
    seen, unseen = np.split(whole, [round(TRAINED * whole.shape[1])], axis=1)
    tests = _Experiments(seen, unseen, record)
    for experiment in (
        *(tests.variants, tests.preparation, tests.structures, tests.parts, tests.entropies),
        *(tests.sections, tests.selection, tests.peers, tests.curves, tests.spatial),
    ):
        experiment()


def _through(model: Any) -> RoundTrip:
    if isinstance(model, FrequencySelectiveAutoEncoder):
        return lambda windows: model.decode(*model.encode(windows))
    return lambda windows: model.inverse_transform(model.transform(windows))


class _Experiments:
    """`seen` and `unseen` have one meter's stream a row: the start of it, and the rest."""

    def __init__(self, seen: Floats, unseen: Floats, record: Record) -> None:
        hop = max(seen.size // _MOST_WINDOWS, 1)
        self.seen, self.unseen, self.record, self.fit = seen, unseen, record, cache(self._fit)
        self.windows = np.vstack([cut(each, WINDOW, max(WINDOW - hop, 0)) for each in seen])
        self.asked = np.vstack([cut(each, WINDOW) for each in unseen])

    def _fit(self, sections: int, variant: str = "vanilla", **options: Any) -> Any:
        steps = self.record.steps(_STEPS)
        one = HighRateAutoEncoder(LATENTS, variant=variant, steps=steps, random_state=0, **options)
        return FrequencySelectiveAutoEncoder(one, sections).fit(self.windows)

    def model(self, sections: int, variant: str = "vanilla", **options: Any) -> Any:
        return self.fit(sections, variant, **options)

    def errors(self, model: Any, overlap: int = 0, streams: Floats | None = None) -> Floats:
        """Against the readings as they were, never the smoothed ones."""
        streams = self.unseen if streams is None else streams
        restored = [
            join(_through(model)(cut(n, WINDOW, overlap)), len(n), overlap) for n in streams
        ]
        return np.abs(restored - streams)

    def mae(self, *arguments: Any) -> float:
        return float(self.errors(*arguments).mean())

    def variants(self) -> None:
        rows: list[Any] = [
            {"model": name, "MAE": self.mae(self.model(1, name)), "paper": one}
            | {"MSE": float(np.mean(self.errors(self.model(1, name)) ** 2))}
            | {"MAE, two sections": self.mae(self.model(2, name)), "paper, two sections": two}
            for name, (one, two) in _TABLE_7.items()
        ]
        self.record.table("Tables 1 and 7: the auto-encoders", "The paper's data is DRED.", rows)
        here = ", ".join(f"{row['model']} {row['MAE']:.3g}" for row in rows)
        best = min(rows, key=lambda row: row["MAE"])["model"]
        self.record.claim(
            "The vanilla auto-encoder does best", "4.72, 4.88, 9.05", here, best == "vanilla"
        )

    def preparation(self) -> None:
        paper = {(1, 0): 5.94, (SMOOTH, 0): 5.19, (1, OVERLAP): 5.21, (SMOOTH, OVERLAP): 4.29}
        models = {1: self.model(1), SMOOTH: self.model(1, smooth=SMOOTH)}
        mae = {(smooth, overlap): self.mae(models[smooth], overlap) for smooth, overlap in paper}
        rows: list[Any] = [
            {"smoothing": smooth, "overlap": overlap, "MAE": mae[smooth, overlap], "paper": figure}
            | {"bytes for 256 readings": round(charged(LATENTS * _FLOAT_BYTES, WINDOW, overlap))}
            for (smooth, overlap), figure in paper.items()
        ]
        self.record.table(
            "Table 2: smoothing and overlap", "Errors are against the unsmoothed readings.", rows
        )
        for name, key, note in (
            ("Smoothing", (SMOOTH, 0), ""),
            ("Overlap", (1, OVERLAP), ", at twice the bytes"),
        ):
            figures = (f"from {each[1, 0]:.3g} to {each[key]:.3g}" for each in (paper, mae))
            self.record.compare(f"{name} lowers the error{note}", figures, mae[key] < mae[1, 0])

    def structures(self) -> None:
        paper = {(3, 3): 4.41, (1, 1): 3.52, (1, 3): 3.38}
        mae = {
            n: self.mae(self.model(1) if n == (1, 3) else self.model(1, layers=n)) for n in paper
        }
        rows: list[Any] = [
            {"encoder layers": n[0], "decoder layers": n[1], "MAE": mae[n], "paper": paper[n]}
            for n in paper
        ]
        self.record.table("Table 3: structures", "", rows)
        figures = (
            ", ".join(f"{a}+{b}: {n:.3g}" for (a, b), n in each.items()) for each in (paper, mae)
        )
        self.record.compare(
            "One encoder layer and three decoder layers do best",
            figures,
            mae[1, 3] == min(mae.values()),
        )

    def parts(self) -> None:
        two = self.model(2)
        errors, high = (
            np.abs(_through(two)(self.asked) - self.asked),
            two.selector_.predict(self.asked) == 1,
        )
        rows: list[Any] = [
            {"windows": "all, one auto-encoder", "MAE": self.mae(self.model(1)), "paper": 148.44}
        ]
        rows += [
            {
                "windows": name,
                "MAE": float(errors[own].mean()) if own.any() else None,
                "paper": paper,
            }
            for name, own, paper in (
                ("all", high | True, 124.92),
                ("high", high, 169.39),
                ("low", ~high, 3.88),
            )
        ]
        self.record.table("Table 4: by section", "", rows)

    def entropies(self) -> None:
        steps, rows = np.diff(np.unique(self.asked)), list[Any]()
        for name, count in (("AE", 1), ("FS-AE", 2)):
            sections, latents = (model := self.model(count)).encode(self.asked)
            scales = np.array([each.scale_ for each in model.autoencoders_])[sections, None]
            series = {
                "original": self.asked,
                "latent": latents * scales,
                "reconstructed": model.decode(sections, latents),
            }
            rows.append(
                {"model": name}
                | {n: entropy(each, steps.min(initial=1)) for n, each in series.items()}
            )
        text = (
            "Bits a value, at the readings' own step. The paper has 9.94, 11.89 and 13.29 for both."
        )
        self.record.table("Table 5: entropy", text, rows)
        one, two = (row["reconstructed"] for row in rows)
        self.record.claim(
            "Selection leaves the entropy as it is",
            "13.287 and 13.286",
            f"{one:.3f} and {two:.3f}",
            abs(two / one - 1) < 0.02,
        )

    def sections(self) -> None:
        paper = {1: 21.55, 2: 19.74, 3: 19.84, 4: 19.21, 9: 18.83}
        mae = {count: self.mae(self.model(count)) for count in paper}
        self.record.table(
            "Table 6: sections",
            "",
            [{"sections": n, "MAE": mae[n], "paper": paper[n]} for n in paper],
        )
        for count in (2, 9):
            figures = (
                f"{each[count]:.4g} against {each[1]:.4g}, {each[count] / each[1] - 1:+.0%}"
                for each in (paper, mae)
            )
            self.record.compare(
                f"{count} sections lower the error by 4% or more",
                figures,
                mae[count] < 0.96 * mae[1],
            )

    def selection(self) -> None:
        taught, (sections, latents) = (
            self.model(2).encode(self.windows[::10]),
            self.model(2).encode(self.asked),
        )
        right = None
        if len(np.unique(taught[0])) > 1:
            right = float(
                np.mean(DecoderSelector().fit(*taught[::-1]).predict(latents) == sections)
            )
        here = (
            "the windows fall in one section" if right is None else f"{right:.1%} of windows right"
        )
        self.record.claim(
            "The latents alone pick their decoder",
            "no figure; 99% is asked here",
            here,
            right and right >= 0.99,
        )

    def peers(self) -> None:
        models = {
            # The paper's kernel is linear, which is plain PCA.
            "Kernel PCA": (PCA(LATENTS, random_state=0).fit(self.windows), 9.93, 49.19),
            "Truncated SVD": (TruncatedSVD(LATENTS, random_state=0).fit(self.windows), 9.94, 49.11),
            "SCSAE": (self.model(1, "convolutional"), 18.31, 9.80),
            "FS-SCSAE": (self.model(2, "convolutional"), 17.68, 8.94),
        }
        mae = {name: self.mae(model) for name, (model, *_) in models.items()}
        rows: list[Any] = [
            {"method": name, "training MAE": self.mae(model, 0, self.seen), "paper, training": seen}
            | {"test MAE": mae[name], "paper, test": unseen}
            for name, (model, seen, unseen) in models.items()
        ]
        self.record.table("Table 8: other methods", "", rows)
        here = ", ".join(f"{name} {each:.3g}" for name, each in mae.items())
        self.record.claim(
            "The FS-SCSAE beats them all",
            "8.94 against 9.80 and 49.1",
            here,
            mae["FS-SCSAE"] == min(mae.values()),
        )

    def curves(self) -> None:
        parts = zip(
            ("one for all", "low section", "high section"),
            (*self.model(1).autoencoders_, *self.model(2).autoencoders_),
            strict=True,
        )
        costs = {
            name: uniform_filter1d(np.array(each.costs_), len(each.costs_) // 20 + 1)
            for name, each in parts
        }
        self.record.page.section(
            "Learning curves",
            "The training MAE, as in Figure 7. Each starts from its principal components.",
        )
        curves = {name: (np.arange(len(each)), each) for name, each in costs.items()}
        self.record.page.picture(plots.lines(curves, "steps", "MAE", "y", False), "Learning curves")

    def spatial(self) -> None:
        """On one auto-encoder, since latents of different sections do not line up."""
        claim, [model] = "Latents of several meters compress further", self.model(1).autoencoders_
        if len(self.seen) < 2:
            self.record.claim(claim, "Figure 12", "it takes two meters or more", None)
            return
        taught, asked = (
            np.stack([model.transform(cut(each, WINDOW)) for each in streams], axis=1)
            for streams in (self.seen, self.unseen)
        )
        mae = {}
        for count in range(len(self.seen), 0, -1):
            latents = _through(SpatialCompressor(count).fit(taught))(asked).swapaxes(0, 1)
            restored = [join(model.inverse_transform(n), self.unseen.shape[1]) for n in latents]
            mae[count] = float(np.abs(restored - self.unseen).mean())
        self.record.table(
            "Spatial compression",
            "PCA across the meters' latents.",
            [{"components": n, "MAE": e} for n, e in mae.items()],
        )
        whole, fewer = list(mae.values())[:2]
        here = f"MAE from {whole:.3g} to {fewer:.3g} with one component fewer"
        self.record.claim(
            claim, "Figure 12; at most twice the error is asked here", here, fewer < 2 * whole
        )
