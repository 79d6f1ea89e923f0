"""One suite for every route from the integer model, with the tools of `make install-all`."""

import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from firmware import broad_model, every_operation
from mutations import edit, spoil_each_file
from support import exact_only_model, predicting_model, random_model, sectioned_model, thorough

import meterpress
from meterpress import Mismatch
from meterpress.base import tools
from meterpress.hls.c.sources import c_files
from meterpress.hls.finn import environment
from meterpress.hls.vitis.project import expected_words
from meterpress.quant.exact.presets import PRESETS
from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import SIGMOID_INPUT, Layer, Network
from meterpress.quant.sketch.normaliser import SHAPE
from meterpress.readings import sample
from meterpress.sim.backends.vitis import Hls4ml

NOT_COMPARED = {
    "c": [],
    "hls4ml": ["normaliser", "frame bytes", "exact frame bytes"],
    "qkeras": ["normaliser", "frame bytes", "exact frame bytes"],
    "finn": ["normaliser", "frame bytes", "exact frame bytes", "probabilities"],
}
OPTIONS = {"c": {}, "hls4ml": {"reuse": 4}, "qkeras": {"reuse": 1}, "finn": {"cycles": 40}}


def mixed_model(seed=0):
    """PReLUs with slopes of both signs in the encoder, and sigmoids before ten classes."""
    model = random_model(hidden=(9, 8), activation="prelu", weight_bits=3, bits=6, seed=seed)
    other = random_model(activation="sigmoid", classes=10, weight_bits=4, bits=7, seed=seed)
    return replace(model, classifier=other.classifier)


@pytest.mark.parametrize("target", ["c", *map(thorough, ["hls4ml", "qkeras", "finn"])])
def test_a_trained_model_is_equal_on_real_windows(trained, unseen, target):
    result = meterpress.verify(trained, target=target, data=unseen)
    assert {"encoder layer 1 outputs", "classifier layer 2 outputs", "class"} <= set(
        result["stages"]
    )
    assert result["not_compared"] == NOT_COMPARED[target]


@pytest.mark.parametrize("target", ["c", "hls4ml", thorough("qkeras"), "finn"])
def test_a_design_passes_for_its_model_and_fails_for_another(target, tmp_path):
    design = tmp_path / "a design"
    meterpress.generate(mixed_model(), design, target=target, **OPTIONS[target])
    assert "class" in meterpress.verify(mixed_model(), target=target, design=design)["stages"]
    with pytest.raises(Mismatch, match=r"frame 0 .*(normaliser|encoder layer 3 outputs)"):
        meterpress.verify(mixed_model(seed=1), target=target, design=design)


@pytest.mark.parametrize("target", [*NOT_COMPARED, "brevitas"])
def test_a_model_without_a_sketch_is_equal(target):
    model = broad_model(PRESETS["small"].spec, 24, bound=2)
    result = meterpress.verify(model, target=target, exact_frames=40)
    assert ("exact frame bytes" if target == "c" else "predictor layer 2 outputs") in result[
        "stages"
    ]
    assert "cortex_m4" not in result


@pytest.mark.parametrize(
    ("target", "source"),
    [
        ("hls4ml", "stream.cpp"),
        thorough("qkeras", "firmware/weights/w*.h"),
        ("finn", "rtl/meterpress_*.v"),
    ],
)
def test_a_projects_sources_may_be_edited_and_its_other_files_not(target, source, tmp_path):
    meterpress.generate(model := random_model(classes=0), tmp_path, target=target)
    libraries = [*tmp_path.glob("encoder/firmware/*/**/*"), *tmp_path.glob("encoder/rtl/*")]
    spoil_each_file(model, tmp_path, target, but=[path.name for path in libraries])
    edit(path := min(tmp_path.glob(f"encoder/{source}")), r"\A", "// A comment.\n")
    name = str(path.relative_to(tmp_path))
    assert meterpress.verify(model, target=target, design=tmp_path)["edited"] == [name]
    path.write_text("junk")
    with pytest.raises(Mismatch, match=name):
        meterpress.verify(model, target=target, design=tmp_path)


def test_the_hls_top_level_lays_arrays_out_as_hls4mls_function_does(tmp_path):
    meterpress.generate(random_model(), tmp_path, target="hls4ml")
    layouts = []
    for source, call in (("stream.cpp", "    "), ("firmware/classifier.cpp", "void ")):
        text = (tmp_path / "classifier" / source).read_text()
        pragmas = {name: kind for kind, name in re.findall(r"ARRAY_(\w+) variable=(\w+)", text)}
        arguments = re.search(rf"{call}classifier\((.*?)\)", text, re.DOTALL)[1].split(",")
        layouts.append([pragmas.get(each.split()[-1].split("[")[0]) for each in arguments])
    assert layouts == [[None, "PARTITION", "PARTITION"], ["RESHAPE", "PARTITION", "PARTITION"]]


def test_the_hls_test_bench_fails_on_one_wrong_word(tmp_path):
    meterpress.generate(random_model(classes=0), tmp_path, target="hls4ml")
    project = tmp_path / "encoder"
    [line] = re.findall(r"//\s+(c\+\+ .*)", (project / "stream_test.cpp").read_text())
    assert subprocess.run(line, shell=True, cwd=project).returncode == 0
    words = np.loadtxt(project / "tb_data/expected.txt", int)
    words[-1, -1] ^= 1
    np.savetxt(project / "tb_data/expected.txt", words, "%d")
    with pytest.raises(tools.ToolFailed, match="FAILED: 40 frames, 1 wrong"):
        tools.run(str(project / "test"), folder=project)


@pytest.mark.parametrize("bits", [3, 8])
def test_hls4ml_fills_every_entry_of_the_sigmoid_as_the_model_does(bits, tmp_path):
    from meterpress.quant.training.brevitas_network import BrevitasNetwork
    from meterpress.quant.training.calibration import Calibrated

    # Four neurons carry one input over the whole table.
    bias = SIGMOID_INPUT.low + 256 * np.arange(4, dtype=np.int32)
    formats = SHAPE, Fixed(2, True, -2), Fixed(bits, False, bits)
    weights = np.eye(1, 4, dtype=np.int8).repeat(4, axis=0)
    blank = Network((Layer(weights, bias, "sigmoid", *formats, np.zeros(1024, np.int16)),))
    encoder = BrevitasNetwork(Calibrated.from_integers(blank)).export()
    model = random_model(length=4, levels=(1 << bits,) * 4, classes=0)
    model = replace(model, sketch=replace(model.sketch, encoder=encoder))
    meterpress.generate(model, tmp_path, target="hls4ml")
    (tmp_path / "scratch").mkdir()
    inputs = np.arange(256).repeat(4).reshape(-1, 4)
    words, _ = Hls4ml(model, tmp_path, tmp_path / "scratch", None).simulate("encoder", inputs)
    assert np.array_equal(words.reshape(-1, 4), expected_words(model, "encoder", inputs))
    assert len(np.unique(words)) == 1 << bits


def test_finns_own_builder_takes_the_folding(tmp_path):
    ours = meterpress.generate(mixed_model(), tmp_path, target="finn", cycles=40)
    script = Path(__file__).with_name("finn_builder.py")
    for name, figures in ours["estimated_by_finn"].items():
        tools.run(environment.python(), "-I", str(script), f"{name}.onnx", folder=tmp_path / name)
        report = tmp_path / name / "finn_build/report/estimate_layer_cycles.json"
        theirs = json.loads(report.read_text())
        folded = json.loads((tmp_path / name / "folding.json").read_text())
        assert theirs.keys() == folded.keys() - {"Defaults"}
        assert max(theirs.values()) == figures["cycles_a_frame"] <= 40


@pytest.mark.thorough
def test_finn_folds_to_its_budget(tmp_path):
    model = random_model(length=48, hidden=(24,), classes=0)
    slow, fast = (
        meterpress.generate(model, tmp_path / str(cycles), target="finn", cycles=cycles)
        for cycles in (2000, 100)
    )
    slow, fast = (each["estimated_by_finn"]["encoder"] for each in (slow, fast))
    assert fast["cycles_a_frame"] <= 100 < slow["cycles_a_frame"] == 48 * 24
    simulated = meterpress.verify(model, target="finn", design=tmp_path / "100")["cycles_a_frame"]
    assert simulated["encoder"] <= 100
    assert fast["dsps"] > slow["dsps"]
    assert json.loads((tmp_path / "100/encoder/folding.json").read_text())["MVAU_hls_0"]["SIMD"] > 1


@pytest.mark.parametrize(
    "shape",
    [thorough({}), {"hidden": (12,), "activation": "prelu"}, thorough({"recipe": "paper"})],
    ids=str,
)
def test_qkeras_trains_a_model_as_good_as_brevitas_does(files, shape):
    options = {"labels": sample.LABELS, "label": sample.LABEL, "steps": 160, **shape}
    models = [
        meterpress.train(files / "test.parquet", qat=qat, **options)
        for qat in ("brevitas", "qkeras")
    ]
    brevitas, qkeras = (each.training["held_out"]["relative_rmse"] for each in models)
    assert qkeras == pytest.approx(brevitas, rel=0.05)
    assert "classifier layer 1 outputs" in meterpress.verify(models[1], target="brevitas")["stages"]


def test_qkeras_gives_the_gradients_that_brevitas_does():
    import torch

    from meterpress.quant.training.calibration import Calibrated
    from meterpress.quant.training.qat import framework_called

    draft = Calibrated.from_integers(random_model(hidden=(9,), activation="prelu").sketch.encoder)
    inputs = torch.randint(80, (50, 24), generator=torch.Generator().manual_seed(0)) / 256
    gradients = []
    for name in ("brevitas", "qkeras"):
        network = framework_called(name)(draft).train()
        network(inputs).square().sum().backward()
        gradients.append(network.linears[0].weight.grad.flatten())
    assert torch.cosine_similarity(*gradients, dim=0) > 0.95


@pytest.mark.parametrize(
    "shape",
    [
        {"length": 4, "levels": (2,), "size": 8, "classes": 0, "weight_bits": 2},
        {"length": 17, "hidden": (9, 5), "activation": "prelu", "weight_bits": 5, "bits": 5},
        thorough(
            {"length": 48, "levels": (3,) * 7 + (11, 11, 6, 200, 7) + (2,) * 30, "weight_bits": 8}
        ),
        thorough(
            {"length": 256, "levels": (4,) * 9, "size": 58, "classes": 64, "framing": (26, 15)}
        ),
        {"length": 2048, "levels": (4,) * 5, "size": 12, "classes": 0, "weight_bits": 8},
    ],
    ids=lambda shape: str(shape["length"]),
)
def test_c_is_equal_on_each_processor_over_shapes(shape):
    result = meterpress.verify(random_model(**shape), target="c")
    assert result["ran_on"] == ["native", "cortex-m4", "cortex-m0"]


@pytest.mark.parametrize(
    ("spec", "length", "hidden", "options"),
    [
        thorough(PRESETS["large"].spec, 4, (9, 6), {"exact_frames": 200, "simulator": "cortex-m4"}),
        (every_operation(1, 30, centres=13, candidates=40), 30, (), {"exact_frames": 40}),
        (
            every_operation(2, 2048, centres=1, candidates=0, rounds=1),
            2048,
            (3,),
            {"exact_frames": 2, "simulator": "native"},
        ),
    ],
    ids=["4", "30", "2048"],
)
def test_exact_c_is_equal_over_specifications(spec, length, hidden, options):
    model = broad_model(spec, length, bound=200, hidden=hidden)
    stages = meterpress.verify(model, target="c", **options)["stages"]
    assert {"exact frame bytes", "fitted frame bytes", "frame bytes with context"} <= set(stages)


@pytest.mark.parametrize(("level", "make"), [("-O0", exact_only_model), ("-Os", predicting_model)])
def test_c_needs_no_library_on_a_cortex_m0_at_other_levels(level, make, tmp_path):
    meterpress.generate(model := make(), tmp_path, target="c")
    options = "-mcpu=cortex-m0plus", "-mthumb", "-ffreestanding", "-nostdlib", level
    entry = "-Wl,--entry=meterpress_start"
    assert tools.run("arm-none-eabi-gcc", *options, entry, *c_files(model), folder=tmp_path) == ""


def test_the_reference_encoder_keeps_its_budget_on_the_cortex_m4():
    model = random_model(96, hidden=(48, 24), levels=(256,) * 12, size=16, classes=0)
    figures = meterpress.verify(model, target="c", simulator="cortex-m4")["cortex_m4"]
    assert 96 * 48 < figures["encoder_instructions"] <= 7800
    assert 96 * 48 / 2 < figures["encoder_flash_bytes"] <= 5300
    assert 96 * 4 < figures["ram_bytes"] <= 1024


def test_the_small_predictor_keeps_its_budget_on_each_processor(files, unseen):
    model = meterpress.train(files / "test.parquet", exact_only=True, predictor="small", steps=200)
    result = meterpress.verify(model, target="c", data=unseen, exact_frames=30)
    for name, instructions in (("cortex_m4", 190_000), ("cortex_m0", 400_000)):
        figures = result[f"{name}_context"]
        assert 96 * 500 < figures["instructions"] <= instructions
        assert 2000 < figures["flash_bytes"] <= 8192
        assert 2 * 7 * 96 + 8 * 96 < figures["ram_bytes"] <= 3072


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "stage"),
    [
        ("meterpress_exact.c", "size > limit", "size >= limit", "fitted"),
        ("meterpress_exact.c", r"(!found->present\) \{\s+return) 0", r"\1 1", "an empty window"),
        ("meterpress_history.h", r"size \+ raising", "size + 9", "bytes with context"),
        ("meterpress_exact.c", r"settle\(&points, count, ", "(", "readings in the context"),
        ("meterpress_exact.c", r"kept\[later\] : 0", "kept[slot] : 0", "bytes with context"),
        ("meterpress_exact.c", r"kept\[slot\] = 0", "kept[slot] = 2", "bytes with context"),
        ("meterpress.c", r"window->counts\[slot\] = count;", "", "normaliser"),
        ("meterpress.c", r"(>= METERPRESS_READINGS\) \{\s+return) 0", r"\1 1", "meterpress_put"),
        ("meterpress.c", r"if \(result\) \{", "if (!result) return 0; {", "a NULL result"),
        ("meterpress_model.c", "class 2", "class 3", "class names"),
    ],
)
def test_a_fault_in_any_c_entry_point_fails(name, pattern, replacement, stage, tmp_path):
    predictor = broad_model(PRESETS["small"].spec, 24).predictor
    meterpress.generate(model := replace(random_model(), predictor=predictor), tmp_path, target="c")
    edit(tmp_path / name, pattern, replacement)
    with pytest.raises(Mismatch, match=rf"{stage}.*\nChanged in .*: {name}"):
        meterpress.verify(model, target="c", simulator="native", design=tmp_path, exact_frames=90)


@pytest.mark.thorough
def test_each_c_file_fails_by_name_when_it_is_missing_or_junk(tmp_path):
    meterpress.generate(model := predicting_model(), tmp_path, target="c")
    assert len(spoil_each_file(model, tmp_path, "c", simulator="cortex-m4")) == 41


def test_a_fault_in_the_dsp_path_alone_fails(tmp_path):
    meterpress.generate(model := random_model(), tmp_path, target="c")
    edit(tmp_path / "meterpress_compiler.h", '"smlad ', '"smladx ')
    with pytest.raises(Mismatch, match=r"c \(cortex-m4\) differs"):
        meterpress.verify(model, target="c", design=tmp_path)


@pytest.mark.parametrize(
    ("replacement", "cause"),
    [
        ('__asm__("movs %0, #1" : "=l"(dividend));', r"c \(cortex-m0\) differs"),
        # UDIV, which an M0+ lacks.
        thorough('__asm__(".inst.w 0xfbb0f0f1");', r"faulted on the Cortex-M0\+"),
    ],
)
def test_a_fault_on_the_cortex_m0_alone_fails(replacement, cause, tmp_path):
    meterpress.generate(model := broad_model(PRESETS["small"].spec, 24), tmp_path, target="c")
    fault = rf"\1\n#ifdef __ARM_ARCH_6M__\n{replacement}\n#endif\n"
    edit(tmp_path / "meterpress_bits.h", r"(SHARED uint32_t divide_by.*)", fault)
    with pytest.raises(Mismatch, match=cause):
        meterpress.verify(model, target="c", design=tmp_path, exact_frames=8)


def test_c_that_never_ends_is_stopped(tmp_path):
    model = random_model(length=4, levels=(2,), size=8, classes=0)
    meterpress.generate(model, tmp_path, target="c")
    source = tmp_path / "meterpress.c"
    source.write_text(source.read_text().replace("byte < METERPRESS_MASK_BYTES; byte++", ";", 1))
    with pytest.raises(meterpress.MeterpressError, match=r"ran past [\d,]+ instructions"):
        meterpress.verify(model, target="c", design=tmp_path, simulator="cortex-m4")


@pytest.mark.parametrize(
    ("target", "options", "shape"),
    [
        thorough("rtl", {"lanes": 2}, {"banded": True}),
        ("rtl", {"lanes": 3, "rom": True}, {"sections": 9, "signed": True}),
        ("c", {}, {"length": 200, "banded": True}),
        ("c", {}, {"sections": 9, "signed": True}),
        ("hls4ml", {}, {"sections": 2, "signed": True}),
        thorough("finn", {}, {"sections": 2}),
    ],
    ids=str,
)
def test_each_section_takes_its_own_weights(target, options, shape):
    stages = meterpress.verify(sectioned_model(**shape), target=target, **options)["stages"]
    assert "encoder layer 1 outputs" in stages
