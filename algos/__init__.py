"""Full-precision algorithms, as scikit-learn style estimators.

They load on first use, so that importing this package does not import torch.
"""

import importlib

_HOMES = {
    "Balancer": "balancing",
    "BiGRUClassifier": "bigru",
    "DecoderSelector": "latent_analysis",
    "FrequencySelectiveAutoEncoder": "high_rate",
    "FrequencySelector": "frequency",
    "GapFiller": "gap_filler",
    "HighRateAutoEncoder": "high_rate",
    "KMeansLabeller": "labelling",
    "LATCImputer": "latc",
    "ProfileScaler": "profiles",
    "ReadingPredictor": "predictor",
    "RepresentativeProfiles": "profiles",
    "SketchAutoEncoder": "sketch",
    "SoftmaxClassifier": "softmax",
    "SparseAutoEncoder": "sparse",
    "SpatialCompressor": "latent_analysis",
    "StackedAutoEncoder": "stacked",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
