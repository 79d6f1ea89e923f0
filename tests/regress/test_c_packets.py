"""The C library for packets: other models at run time, its size, and that faults are found."""

import re
from dataclasses import replace

import numpy as np
import pytest
from firmware import broad_model, every_operation
from mutations import edit
from support import exact_only_model, random_network

import meterpress
from meterpress import Mismatch
from meterpress.codec.packets.blob import blob_of
from meterpress.codec.packets.registers import QUEUE_WORDS, Channel
from meterpress.hls.c.folder import write_folder
from meterpress.hls.c.prefix import Prefix
from meterpress.quant.exact.mixture import OUTPUT
from meterpress.quant.exact.presets import PRESETS
from meterpress.quant.exact.spec import FEATURE, Op, Step
from meterpress.sim.compare import first_difference
from meterpress.sim.harness.c_builds import CORTEX_M0, CORTEX_M4
from meterpress.sim.harness.packet_runs import EmulatedPackets, NativePackets
from meterpress.sim.packets import scripts
from meterpress.sim.packets.c_costs import Costs
from meterpress.sim.packets.c_tasks import STAGES, Calls, decoder_calls, packet_task
from meterpress.sim.packets.calls import Kind, Script, Status, counted
from meterpress.sim.packets.stimulus import packet_cases
from meterpress.sim.stimulus import batches_for, synthetic_windows

MODEL = exact_only_model(bound=3)


def with_network(model, spec, *hidden):
    sizes = [len(spec.features), *hidden, 2 * len(spec.centres)]
    network = random_network(np.random.default_rng(0), sizes, FEATURE, OUTPUT, weight_bits=8)
    return replace(model, predictor=replace(model.predictor, spec=spec, network=network))


def difference(build, batch):
    return first_difference(batch.expected(), batch.by_stage(build.run(batch.calls)))


def test_with_raised_capacities_it_runs_any_model_on_each_processor(tmp_path):
    write_folder(MODEL, tmp_path, Prefix())
    capacities = {"VALUES": 300, "WIDTH": 90, "DEPTH": 200, "QUEUE_WORDS": 300}
    options = [f"-DMETERPRESS_{name}={value}" for name, value in capacities.items()]
    odd = broad_model(every_operation(0, 19, rounds=2), 19, bound=20)
    models = [replace(odd, grid=replace(MODEL.grid, length=19)), exact_only_model(preset="large")]
    random, calls = np.random.default_rng(1), []
    for model in models:
        script = Script(model, capacities["QUEUE_WORDS"], built_in=False)
        scripts.long_context(script, random, synthetic_windows(model, 9, random).ravel())
        scripts.full_queue(script, random)
        for other in (*models, MODEL):
            scripts.troubled(script, random, 80)
            script.push(0, 0, 0)
            script.update(other)
            script.packet(51)
        cases = packet_cases(model, meters=4, fuzzed=12)
        calls += [*script.calls, *decoder_calls(model, cases, counted(blob_of(model)))]
    batch = Calls.of("other models", calls)
    assert difference(NativePackets(tmp_path, tmp_path, ["-O0", *options]), batch) is None
    for processor in (CORTEX_M0, CORTEX_M4):
        assert difference(EmulatedPackets(processor, tmp_path, tmp_path, options), batch) is None


def test_small_fits_its_flash_and_ram_and_refuses_a_model_that_is_any_larger(tmp_path):
    spec, hidden = PRESETS["small"].spec, PRESETS["small"].hidden
    write_folder(
        model := with_network(exact_only_model(length=96), spec, hidden), tmp_path, Prefix()
    )
    build = EmulatedPackets(CORTEX_M0, tmp_path, tmp_path)
    counts = synthetic_windows(model, 1, np.random.default_rng(0)).ravel()
    figures = Costs(model, QUEUE_WORDS, counts).on(build)
    assert figures["packets"]["flash_bytes"] <= 12 * 1024
    assert figures["packets"]["ram_bytes"] <= 2 * 1024
    assert figures["packets"]["flash_bytes"] < figures["packets_with_context"]["flash_bytes"] - 800

    script, width = Script(model), len(spec.features)
    script.begin([Channel()])
    for larger in (
        with_network(model, replace(spec, program=(*spec.program, Step(Op.LAST))), hidden),
        with_network(model, spec, width + 1),
        replace(model, grid=replace(model.grid, length=97)),
    ):
        script.refused(Kind.UPDATE, counted(blob_of(larger)), Status.TOO_LARGE)
    script.update(with_network(model, spec, width, width))
    assert difference(build, Calls.of("larger models", script.calls)) is None


# For each call, a part of its source, and what takes its place while it is the FAULT.
FAULTS = {
    "meterpress_begin": ("packet.c", "count > METERPRESS_MOST_CHANNELS", "0"),
    "meterpress_push": ("packet.c", "2 * slack", "2 * slack + 1"),
    "meterpress_waiting": ("packet.c", "at < channel->used", "at < channel->used && !at"),
    "meterpress_packet": ("packet_writer.h", "out->frame[out->size - 1] != saved->last_byte", "0"),
    "meterpress_update": ("packet.c", "at < AT_PERIOD", "at < AT_PERIOD - 1"),
    "meterpress_use_context": ("packet.c", "meter->channels[channel].sent = storage", "0"),
    "meterpress_acknowledge": ("packet_context.h", "digest != two_bytes(entry + 9)", "0"),
    "meterpress_load": ("packet_model.c", "four_bytes(blob + AT_BOUND)", "0"),
    "meterpress_decode": ("packet_fields.h", "low_bits <= MOST_LOW_BITS", "low_bits <= 18"),
    "meterpress_acknowledgement": (
        "packet_decoder.c",
        "put_bytes(downlink, channel, 1)",
        "downlink + 1",
    ),
}


def test_a_fault_in_any_call_is_found(tmp_path, monkeypatch):
    assert set(FAULTS) == {each for each in STAGES.values() if each.startswith("meterpress_")}
    write_folder(MODEL, tmp_path, Prefix())
    for name, (file, right, wrong) in FAULTS.items():
        faulty = f'(getenv("{name}") ? ({wrong}) : ({right}))'
        edit(tmp_path / f"meterpress_{file}", re.escape(right), faulty)
    build = NativePackets(tmp_path, tmp_path, ["-O0", "-include", "stdlib.h"])
    batches = packet_task(QUEUE_WORDS).cases(MODEL, batches_for(MODEL, None), 0)
    assert not any(difference(build, each) for each in batches)
    for name in FAULTS:
        with monkeypatch.context() as patch:
            patch.setenv(name, "1")
            assert any(difference(build, each) for each in batches), name


def test_verify_names_the_call_that_differs_and_takes_the_headers_queue(tmp_path):
    meterpress.generate(MODEL, tmp_path, target="c")
    edit(tmp_path / "meterpress_packet.h", r"(#define METERPRESS_QUEUE_WORDS) 128", r"\1 40")
    edit(tmp_path / "meterpress_packet_fields.h", r"(#define MOST_LOW_BITS) 17", r"\1 16")
    with pytest.raises(Mismatch, match=r"call \d+ of the packets to decode .*: meterpress_decode"):
        meterpress.verify(MODEL, target="c", design=tmp_path, simulator="native", exact_frames=1)
