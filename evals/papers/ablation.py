"""The published ablation: the biGRU with and without gap filling and Borderline-SMOTE."""

import time
from collections.abc import Iterator

import numpy as np

from meterpress.algos.classes.groups import sparing_each_class
from meterpress.algos.classes.labelling import KMeansLabeller
from meterpress.flows.analytics.clustering import day_shapes
from meterpress.flows.train.bigru import train_host_model
from meterpress.flows.train.settings import HostSettings
from meterpress.readings.windows import Windows

CLIENTS, DAYS, CLASSES, TRAINED = 196, 14, 4, 0.7
CHAINS = {
    "biGRU": ("zeros", "none"),
    "with LATC": ("latc", "none"),
    "with SMOTE": ("zeros", "borderline"),
    "with both": ("latc", "borderline"),
    "with SMOTE and the default filler": ("default", "borderline"),
}


def subset(days: Windows, seed: int) -> Windows:
    """Random clients in the two weeks that have the most days; of equals, the first."""
    starts = days.keys["start"].rank("dense").to_numpy() - 1
    first = np.convolve(np.bincount(starts), np.ones(DAYS, int))[DAYS - 1 :].argmax()
    clients = np.random.default_rng(seed).permutation(days.meters.max() + 1)[:CLIENTS]
    return days[np.isin(days.meters, clients) & (first <= starts) & (starts < first + DAYS)]


def ablation(
    days: Windows, by: str, recipe: str, lost: float, seed: int = 0, steps: int = HostSettings.steps
) -> Iterator[tuple[str, float, float]]:
    """Each chain's macro F1 and training time.

    k-means labels the whole days, and the share `lost` of readings then goes. Labels by value are
    tested on other days, as published; labels by shape on other clients.
    """
    random = np.random.default_rng(seed)
    days = subset(days, seed)
    rows = day_shapes(days.values) if by == "shape" else days.values
    labels = KMeansLabeller(CLASSES, random_state=seed).fit(rows).labels_
    held = random.random(len(days)) > TRAINED
    held = sparing_each_class(held[days.meters] if by == "shape" else held, labels)
    gappy = days.with_values(np.where(random.random(rows.shape) < lost, np.nan, days.values))
    for name, (fill, balance) in CHAINS.items():
        settings = HostSettings(recipe=recipe, fill=fill, balance=balance, steps=steps, seed=seed)
        started = time.perf_counter()
        model = train_host_model(gappy, labels, list(map(str, range(CLASSES))), held, settings)
        yield name, model.training["held_out"]["macro_f1"], time.perf_counter() - started
