import numpy as np
import pytest
from support import exact_only_model, load_driver, predicting_model, random_model
from virtual_boards import VirtualPort, compile_ice40_bitstream, compile_serial

import meterpress
from meterpress.base import tools
from meterpress.boards.definitions import all_boards
from meterpress.boards.package import expected_replies

SYNC_WORDS = {
    "icebreaker": bytes.fromhex("7eaa997e"),
    "ulx3s": bytes.fromhex("ffffbdb3"),
    "tangnano9k": b"1010010111000011",
}


def built(board, folder):
    report = meterpress.bitstream(random_model(), folder, board=board, lanes=2)
    assert report["max_mhz"] >= report["clock_mhz"]
    return report, (folder / all_boards()[board].toolchain.bitstream).read_bytes()


@pytest.mark.parametrize("board", SYNC_WORDS)
def test_each_open_board_gets_a_bitstream(board, tmp_path):
    report, bitstream = built(board, build := tmp_path / "build")
    assert SYNC_WORDS[board] in bitstream[:1024]
    sources = "meterpress_top.v", "meterpress_core.v"
    assert "%Warning" not in tools.run("verilator", "--lint-only", *sources, folder=build)
    if board == "ulx3s":
        assert "wifi_gpio0" in (build / "pins.lpf").read_text()
        assert "assign wifi_gpio0 = 1'h1;" in (build / "meterpress_top.v").read_text()
    if board != "icebreaker":
        assert report["program_flash"].startswith(f"openFPGALoader -b {board} -f ")
        return
    own, driver = all_boards()[board], load_driver(build)
    program = compile_ice40_bitstream(build / "meterpress.bin", own, tmp_path)
    with VirtualPort(program, own.clock_hz / own.bus.baud, own.clock_hz // 10) as port:
        assert driver.Encoder(driver.SerialLink(port, attempts=1)).self_test() == 100


@pytest.mark.thorough
@pytest.mark.parametrize("board", SYNC_WORDS)
def test_a_rebuild_is_byte_identical(board, tmp_path):
    assert built(board, tmp_path / "first")[1] == built(board, tmp_path / "in another place")[1]


@pytest.mark.thorough
def test_the_ice40_bitstream_through_its_pins_on_real_days(trained, unseen, tmp_path):
    board, build = all_boards()["icebreaker"], tmp_path / "build"
    report = meterpress.bitstream(trained, build, board=board.name)
    assert report["max_mhz"] >= 24
    program = compile_ice40_bitstream(build / "meterpress.bin", board, tmp_path)
    driver, days = load_driver(build), unseen[::36]
    with VirtualPort(program, board.clock_hz / board.bus.baud, board.clock_hz // 10) as port:
        encoder = driver.Encoder(driver.SerialLink(port, attempts=1))
        replies = [
            reply.frame
            + bytes([trained.classifier.classes.index(reply.label)])
            + bytes(round(256 * share) for share in reply.probabilities.values())
            for reply in encoder.encode(days.counts, days.missing)
        ]
        assert replies == expected_replies(trained, days.counts, days.missing)
        assert len(replies) == 41
        some = days.counts[:1]
        assert encoder.exact(some) == list(meterpress.encode(trained, some))
        encoder.link.load(encoder.package.image[:99])
        assert not encoder.link.identify().loaded
        encoder.load(driver.PACKAGE)
        assert encoder.self_test() == 100


@pytest.mark.thorough
def test_a_board_without_a_sketch_makes_exact_frames_and_takes_another_model(tmp_path):
    model, other = predicting_model(length=6), exact_only_model(5, length=6, seed=1)
    meterpress.bitstream(model, build := tmp_path / "build", board="icebreaker", exact_only=True)
    meterpress.weights(other, tmp_path / "other.npz", design=build)
    with pytest.raises(meterpress.MeterpressError, match="train it again"):
        meterpress.weights(random_model(), tmp_path / "sketch.npz", design=build)
    driver, counts = load_driver(build), np.arange(6)[None] ** 3
    with VirtualPort(compile_serial(build, tmp_path), cycles_a_bit=6) as port:
        encoder = driver.Encoder(driver.SerialLink(port, attempts=1))
        assert encoder.self_test() == 9
        with pytest.raises(driver.BoardError, match="exact frames only"):
            encoder.encode(counts)
        encoder.load(tmp_path / "other.npz")
        bounded = meterpress.encode(other, counts, max_error=5)
        assert encoder.exact(counts, max_error=5) == list(bounded)


def test_a_model_that_does_not_fit_is_told_what_would_help(tmp_path):
    large = random_model(length=256, levels=(2,) * 64, size=16, classes=0, weight_bits=8)
    with pytest.raises(
        meterpress.MeterpressError, match=r"needs \d+ block RAMs .* of 30.*--weight-bits"
    ):
        meterpress.bitstream(large, tmp_path, board="icebreaker", lanes=2)
    assert not list(tmp_path.iterdir())
