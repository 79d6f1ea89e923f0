import numpy as np
import pytest
from support import random_model

from meterpress import MeterpressError
from meterpress.quant import storage

MODEL = random_model(hidden=(7,), activation="prelu")
DATA = storage.to_bytes(MODEL)


def test_a_model_survives_its_file(trained):
    for model in (MODEL, trained):
        data = storage.to_bytes(model)
        assert storage.to_bytes(storage.from_bytes(data, "file")) == data


def test_no_cut_and_no_flipped_bit_yields_another_model():
    random = np.random.default_rng(0)
    for size in random.integers(len(DATA), size=100):
        with pytest.raises(MeterpressError, match="file is damaged"):
            storage.from_bytes(DATA[:size], "file")
    for position in random.integers(8 * len(DATA), size=1500):
        damaged = bytearray(DATA)
        damaged[position // 8] ^= 1 << position % 8
        try:
            opened = storage.from_bytes(bytes(damaged), "file")
        except MeterpressError:
            continue
        assert storage.model_hash(opened) == storage.model_hash(MODEL)


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(MeterpressError, match="upgrade"):
        storage.from_bytes(DATA.replace(b'format\\": 1', b'format\\": 9'), "file")
