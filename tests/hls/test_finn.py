import numpy as np
import pytest
from support import random_model

import meterpress
from meterpress.hls.finn import environment
from meterpress.hls.finn.graph import threshold_layers


@pytest.mark.parametrize("activation", ["relu", "prelu", "sigmoid"])
def test_thresholds_equal_the_reference(activation):
    network = random_model(hidden=(9, 8), activation=activation, bits=5).sketch.encoder
    inputs = values = (
        np.random.default_rng(0).integers(0, 256, (3000, 24)) >> np.arange(3000)[:, None] % 3
    )
    layers = threshold_layers(network)
    for weights, thresholds, output in layers:
        values = output.low + ((values @ weights.T)[:, :, None] >= thresholds).sum(axis=2)
    assert np.array_equal(values, network(inputs))
    assert (len(layers[0][0]) > 9) == (activation == "prelu")


def test_a_missing_finn_names_the_command_that_installs_it(monkeypatch, tmp_path):
    monkeypatch.setattr(environment, "_HOME", tmp_path)
    with pytest.raises(meterpress.MeterpressError, match="make install-all"):
        meterpress.verify(random_model(), target="finn")
