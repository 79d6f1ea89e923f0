"""Full-precision algorithms, as scikit-learn style estimators.

They load on first use, so that importing this package does not import torch.
"""

import importlib

_HOMES = {
    "Balancer": "classes.balancing",
    "BiGRUClassifier": "classes.bigru",
    "DecoderSelector": "high_rate.latent_analysis",
    "FrequencySelectiveAutoEncoder": "high_rate.autoencoders",
    "FrequencySelector": "high_rate.frequency",
    "GapFiller": "gaps.filler",
    "HighRateAutoEncoder": "high_rate.autoencoders",
    "KMeansLabeller": "classes.labelling",
    "LATCImputer": "gaps.latc",
    "ProfileScaler": "sketch.profiles",
    "ReadingPredictor": "exact.predictor",
    "RepresentativeProfiles": "sketch.profiles",
    "SketchAutoEncoder": "sketch.autoencoder",
    "SoftmaxClassifier": "classes.softmax",
    "SparseAutoEncoder": "sketch.sparse",
    "SpatialCompressor": "high_rate.latent_analysis",
    "StackedAutoEncoder": "sketch.stacked",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
