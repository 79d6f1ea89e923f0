"""A real iCEBreaker build, and its driver against its sources at the UART's pins."""

import shutil

import numpy as np
import pytest
from mutations import spoil_each_file
from support import load_driver, random_model
from virtual_boards import VirtualPort, compile_serial

import meterpress
from meterpress import MeterpressError
from meterpress.boards.package import expected_replies

MODEL, OTHER = random_model(), random_model(seed=1, size=13, levels=(3, 8) * 10, framing=(2, 7))
COUNTS = np.arange(24)[None] ** 2 - 50
[REPLY] = expected_replies(MODEL, COUNTS, np.zeros(COUNTS.shape, bool))


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("icebreaker")
    report = meterpress.bitstream(MODEL, folder, board="icebreaker", lanes=2)
    meterpress.weights(OTHER, folder / "other.npz", design=folder)
    return folder, report, compile_serial(folder, tmp_path_factory.mktemp("sim"))


@pytest.fixture
def driver(build):
    return load_driver(build[0])


@pytest.fixture
def port(build):
    with VirtualPort(build[2], cycles_a_bit=6, patience=5000) as port:
        yield port


class Lossy:
    """Once armed, loses or damages the byte at one position of what is written or read next."""

    def __init__(self, port):
        self.port, self.fault = port, None

    def __getattr__(self, name):
        return getattr(self.port, name)

    def _through(self, direction, data):
        if self.fault is None or self.fault[0] != direction:
            return data
        if len(data) <= self.fault[1]:
            self.fault = direction, self.fault[1] - len(data), self.fault[2]
            return data
        (_, at, flip), self.fault = self.fault, None
        return data[:at] + (bytes([data[at] ^ flip]) if flip else b"") + data[at + 1 :]

    def write(self, data):
        self.port.write(self._through("out", data))

    def read(self, count):
        return self._through("in", self.port.read(count))


def test_the_bitstream_is_one_and_meets_timing(build):
    folder, report, _ = build
    assert bytes.fromhex("7eaa997e") in (folder / "meterpress.bin").read_bytes()[:64]
    assert report["max_mhz"] >= 24
    assert report["logic_cells"] <= report["logic_cells_available"] / 2
    assert report["program"].startswith("iceprog ")
    assert "meterpress." not in "".join(
        line for line in (folder / "driver.py").read_text().splitlines() if "import" in line
    )


def test_every_file_of_the_build_is_checked(build, tmp_path):
    folder = shutil.copytree(build[0], tmp_path / "build")
    spoiled = spoil_each_file(MODEL, folder, but=["other.npz"])
    assert {"meterpress_top.v", "meterpress.bin", "driver.py", "model.npz"} <= spoiled
    meterpress.generate(OTHER, folder)
    with pytest.raises(MeterpressError, match=r"meterpress\.bin was not built from this design"):
        meterpress.verify(OTHER, design=folder)


def test_self_test_and_encode(driver, port):
    encoder = driver.Encoder(driver.SerialLink(port))
    assert encoder.self_test() == 100
    [reply] = encoder.encode(COUNTS)
    assert (reply.frame, reply.label) == (REPLY[:11], f"class {REPLY[11]}")
    assert list(reply.probabilities.values()) == [byte / 256 for byte in REPLY[12:]]
    assert encoder.link.retries == 0


@pytest.mark.parametrize("error", [-0.02, 0.02])
def test_a_host_clock_that_is_off_by_two_percent(driver, build, error):
    with VirtualPort(build[2], 6 * (1 + error)) as port:
        assert (
            driver.Encoder(driver.SerialLink(port, attempts=1)).encode(COUNTS)[0].frame
            == REPLY[:11]
        )


def test_the_driver_recovers_from_any_lost_or_damaged_byte(driver, port):
    encoder = driver.Encoder(driver.SerialLink(lossy := Lossy(port)))
    faults = [("out", at, flip) for at in (0, 1, 2, 5, 63, 119, 120) for flip in (0, 0x01, 0x80)]
    faults += [("in", at, flip) for at in (0, 7, 11, 16) for flip in (0, 0x10)]
    for number, lossy.fault in enumerate(faults, start=1):
        assert encoder.encode(COUNTS)[0].frame == REPLY[:11]
        assert encoder.link.retries == number


def test_another_model_loads_even_when_a_byte_is_lost(driver, port, build):
    encoder = driver.Encoder(driver.SerialLink(lossy := Lossy(port)))
    lossy.fault = "out", 500, 0
    encoder.load(build[0] / "other.npz")
    assert lossy.fault is None
    assert encoder.self_test() == 100
    with pytest.raises(driver.BoardError, match="load=True"):
        driver.Encoder(encoder.link)


@pytest.mark.parametrize(
    "spoil", [lambda image: image[:-1], lambda image: image[:9] + b"\xa5" + image[10:]]
)
def test_a_half_loaded_model_encodes_nothing(driver, port, spoil):
    encoder = driver.Encoder(driver.SerialLink(port))
    encoder.link.load(spoil(encoder.package.image))
    assert not encoder.link.identify().loaded
    with pytest.raises(driver.BoardError, match="no good reply"):
        encoder.encode(COUNTS)
    assert port.read(1) == b""
    encoder.load(driver.PACKAGE)
    assert encoder.encode(COUNTS)[0].frame == REPLY[:11]


def test_a_model_of_another_shape_is_refused(build, tmp_path):
    with pytest.raises(MeterpressError, match=r"has 24 to 20.*model has 24 to 9.*--like"):
        meterpress.weights(random_model(hidden=(9,)), tmp_path / "x.npz", design=build[0])
