"""The frequency-selective auto-encoder's experiments, in floats: 256 readings to 50 latents."""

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
from meterpress.flows.train.inputs import Inputs
from meterpress.readings.gridding import HIGH_RATE_BELOW, float_grid, to_float_windows

WINDOW, LATENTS, OVERLAP, SMOOTH, TRAINED = 256, 50, 130, 5, 0.8
_FLOAT_BYTES, _MOST_WINDOWS, _STEPS, _MOST_METERS, _FEWEST_WINDOWS = 4, 30_000, 2000, 8, 40
# The paper's MAE on DRED, in watts: by one auto-encoder, and by two.
_TABLE_7 = {"vanilla": (4.72, 4.60), "sparse": (4.88, 5.75), "variational": (9.05, 7.68)}


def run(inputs: Inputs, record: Record) -> None:
    table = inputs.table()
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


def _round_trip(model: Any, windows: Floats) -> Floats:
    if isinstance(model, FrequencySelectiveAutoEncoder):
        return model.decode(*model.encode(windows))
    return model.inverse_transform(model.transform(windows))


class _Experiments:
    """`seen` and `unseen` have one meter's stream a row: its training part, and its test part."""

    def __init__(self, seen: Floats, unseen: Floats, record: Record) -> None:
        hop = max(seen.size // _MOST_WINDOWS, 1)
        self.seen, self.unseen, self.record = seen, unseen, record
        self.windows = np.vstack([cut(each, WINDOW, max(WINDOW - hop, 0)) for each in seen])
        self.test = np.vstack([cut(each, WINDOW) for each in unseen])
        self._fitted: dict[object, Any] = {}

    def model(
        self, sections: int, variant: str = "vanilla", smooth: int = 1, layers: Any = (1, 3)
    ) -> Any:
        """Each is trained once, for all the experiments that use it."""
        if (key := (sections, variant, smooth, layers)) not in self._fitted:
            one = HighRateAutoEncoder(LATENTS, variant=variant, smooth=smooth, layers=layers)
            one.set_params(steps=self.record.steps(_STEPS), random_state=0)
            self._fitted[key] = FrequencySelectiveAutoEncoder(one, sections).fit(self.windows)
        return self._fitted[key]

    def errors(self, model: Any, overlap: int = 0, streams: Floats | None = None) -> Floats:
        """Against the readings as they were, never the smoothed ones."""
        streams = self.unseen if streams is None else streams
        decoded = (_round_trip(model, cut(each, WINDOW, overlap)) for each in streams)
        return np.abs([join(each, streams.shape[1], overlap) for each in decoded] - streams)

    def mae(self, model: Any, overlap: int = 0, streams: Floats | None = None) -> float:
        return float(self.errors(model, overlap, streams).mean())

    def variants(self) -> None:
        rows: list[Any] = [
            {"model": name, "MAE": self.mae(self.model(1, name)), "paper": one}
            | {"MSE": float(np.mean(self.errors(self.model(1, name)) ** 2))}
            | {"MAE, two sections": self.mae(self.model(2, name)), "paper, two sections": two}
            for name, (one, two) in _TABLE_7.items()
        ]
        self.record.table("Tables 1 and 7: the auto-encoders", "The paper's data is DRED.", rows)
        here = ", ".join(f"{row['model']} {row['MAE']:.3g}" for row in rows)
        holds = min(rows, key=lambda row: row["MAE"])["model"] == "vanilla"
        self.record.claim("The vanilla auto-encoder does best", "4.72, 4.88, 9.05", here, holds)

    def preparation(self) -> None:
        paper = {(1, 0): 5.94, (SMOOTH, 0): 5.19, (1, OVERLAP): 5.21, (SMOOTH, OVERLAP): 4.29}
        mae = {(n, overlap): self.mae(self.model(1, smooth=n), overlap) for n, overlap in paper}
        rows = [
            {"smoothing": smooth, "overlap": overlap, "MAE": mae[smooth, overlap], "paper": figure}
            | {"bytes for 256 readings": round(charged(LATENTS * _FLOAT_BYTES, WINDOW, overlap))}
            for (smooth, overlap), figure in paper.items()
        ]
        text = "Errors are against the unsmoothed readings."
        self.record.table("Table 2: smoothing and overlap", text, rows)
        for claim, key in (
            ("Smoothing lowers the error", (SMOOTH, 0)),
            ("Overlap lowers the error, at twice the bytes", (1, OVERLAP)),
        ):
            figures = (f"from {each[1, 0]:.3g} to {each[key]:.3g}" for each in (paper, mae))
            self.record.compare(claim, figures, mae[key] < mae[1, 0])

    def structures(self) -> None:
        paper = {(3, 3): 4.41, (1, 1): 3.52, (1, 3): 3.38}
        mae = {layers: self.mae(self.model(1, layers=layers)) for layers in paper}
        rows = [
            {"encoder layers": n[0], "decoder layers": n[1], "MAE": mae[n], "paper": paper[n]}
            for n in paper
        ]
        self.record.table("Table 3: structures", "", rows)
        figures = (", ".join(f"{a}+{b}: {own[a, b]:.3g}" for a, b in own) for own in (paper, mae))
        claim = "One encoder layer and three decoder layers do best"
        self.record.compare(claim, figures, mae[1, 3] == min(mae.values()))

    def parts(self) -> None:
        errors = np.abs(_round_trip(self.model(2), self.test) - self.test)
        high = self.model(2).selector_.predict(self.test) == 1
        one = self.mae(self.model(1))
        rows = [{"windows": "all, one auto-encoder", "MAE": one, "paper": 148.44}]
        own = {"all": errors, "high": errors[high], "low": errors[~high]}
        for name, paper in {"all": 124.92, "high": 169.39, "low": 3.88}.items():
            mae = float(own[name].mean()) if len(own[name]) else None
            rows.append({"windows": name, "MAE": mae, "paper": paper})
        self.record.table("Table 4: by section", "", rows)

    def entropies(self) -> None:
        step, rows = float(np.diff(np.unique(self.test)).min(initial=1)), list[Any]()
        for name, model in (("AE", self.model(1)), ("FS-AE", self.model(2))):
            sections, latents = model.encode(self.test)
            scales = np.array([each.scale_ for each in model.autoencoders_])[sections, None]
            decoded = model.decode(sections, latents)
            series = {"original": self.test, "latent": latents * scales, "reconstructed": decoded}
            rows.append({"model": name} | {n: entropy(each, step) for n, each in series.items()})
        text = "Bits a value, at the readings' step. The paper has 9.94, 11.89 and 13.29 for both."
        self.record.table("Table 5: entropy", text, rows)
        one, two = (row["reconstructed"] for row in rows)
        claim, here = "Selection leaves the entropy as it is", f"{one:.3f} and {two:.3f}"
        self.record.claim(claim, "13.287 and 13.286", here, abs(two / one - 1) < 0.02)

    def sections(self) -> None:
        paper = {1: 21.55, 2: 19.74, 3: 19.84, 4: 19.21, 9: 18.83}
        mae = {count: self.mae(self.model(count)) for count in paper}
        rows = [{"sections": n, "MAE": mae[n], "paper": paper[n]} for n in paper]
        self.record.table("Table 6: sections", "", rows)
        for count in (2, 9):
            figures = (
                f"{each[count]:.4g} against {each[1]:.4g}, {each[count] / each[1] - 1:+.0%}"
                for each in (paper, mae)
            )
            claim = f"{count} sections lower the error by 4% or more"
            self.record.compare(claim, figures, mae[count] < 0.96 * mae[1])

    def selection(self) -> None:
        claim, paper = "The latents alone pick their decoder", "no figure; 99% is asked here"
        sections, latents = self.model(2).encode(self.windows[::10])
        if len(np.unique(sections)) < 2:
            self.record.claim(claim, paper, "the windows fall in one section", None)
            return
        truth, test = self.model(2).encode(self.test)
        right = DecoderSelector().fit(latents, sections).score(test, truth)
        self.record.claim(claim, paper, f"{right:.1%} of windows right", right >= 0.99)

    def peers(self) -> None:
        models = {
            # The paper's kernel is linear, which is plain PCA.
            "Kernel PCA": (PCA(LATENTS, random_state=0).fit(self.windows), 9.93, 49.19),
            "Truncated SVD": (TruncatedSVD(LATENTS, random_state=0).fit(self.windows), 9.94, 49.11),
            "SCSAE": (self.model(1, "convolutional"), 18.31, 9.80),
            "FS-SCSAE": (self.model(2, "convolutional"), 17.68, 8.94),
        }
        mae = {name: self.mae(model) for name, (model, *_) in models.items()}
        rows = [
            {"method": name, "training MAE": self.mae(model, 0, self.seen), "paper, training": seen}
            | {"test MAE": mae[name], "paper, test": unseen}
            for name, (model, seen, unseen) in models.items()
        ]
        self.record.table("Table 8: other methods", "", rows)
        here = ", ".join(f"{name} {each:.3g}" for name, each in mae.items())
        holds = mae["FS-SCSAE"] == min(mae.values())
        self.record.claim("The FS-SCSAE beats them all", "8.94 against 9.80 and 49.1", here, holds)

    def curves(self) -> None:
        fits, curves = [*self.model(1).autoencoders_, *self.model(2).autoencoders_], {}
        for name, fit in zip(("one for all", "low section", "high section"), fits, strict=True):
            costs = uniform_filter1d(np.array(fit.costs_), len(fit.costs_) // 20 + 1)
            curves[name] = np.arange(len(costs)), costs
        text = "The training MAE, as in Figure 7. Each starts from its principal components."
        self.record.page.section("Learning curves", text)
        self.record.page.picture(plots.lines(curves, "steps", "MAE", "y", False), "Learning curves")

    def spatial(self) -> None:
        """On one auto-encoder, since latents of different sections do not line up."""
        claim, [model] = "Latents of several meters compress further", self.model(1).autoencoders_
        if len(self.seen) < 2:
            self.record.claim(claim, "Figure 12", "it takes two meters or more", None)
            return
        seen, unseen = (
            np.stack([model.transform(cut(each, WINDOW)) for each in streams], axis=1)
            for streams in (self.seen, self.unseen)
        )
        mae = {}
        for count in range(len(self.seen), 0, -1):
            latents = _round_trip(SpatialCompressor(count).fit(seen), unseen).swapaxes(0, 1)
            restored = [join(model.inverse_transform(n), self.unseen.shape[1]) for n in latents]
            mae[count] = float(np.abs(restored - self.unseen).mean())
        rows = [{"components": count, "MAE": error} for count, error in mae.items()]
        self.record.table("Spatial compression", "PCA across the meters' latents.", rows)
        whole, fewer = list(mae.values())[:2]
        paper = "Figure 12; at most twice the error is asked here"
        here = f"MAE from {whole:.3g} to {fewer:.3g} with one component fewer"
        self.record.claim(claim, paper, here, fewer < 2 * whole)
