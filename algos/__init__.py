"""Full-precision algorithms, as scikit-learn style estimators.

They load on first use, so that importing this package does not import torch.
"""

import importlib

_HOMES = {
    "Balancer": "balancing",
    "BiGRUClassifier": "bigru",
    "GapFiller": "gap_filler",
    "KMeansLabeller": "labelling",
    "LATCImputer": "latc",
    "ProfileScaler": "profiles",
    "RepresentativeProfiles": "profiles",
    "SketchAutoEncoder": "sketch",
    "SoftmaxClassifier": "softmax",
    "SparseAutoEncoder": "sparse",
    "StackedAutoEncoder": "stacked",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
