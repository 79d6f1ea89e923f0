"""The folder that `generate --target c` writes."""

from pathlib import Path

from meterpress.base.units import unit_in
from meterpress.codec.packets.blob import has_packets
from meterpress.hls.c.helpers import with_helpers
from meterpress.hls.c.packets import DECODER_FILES, METER_FILES, packet_files
from meterpress.hls.c.prefix import Files, Prefix
from meterpress.hls.c.sources import fill_in, frame_files
from meterpress.quant.model import Model

# The public header and the sources of each, by its name in the table of helpers.
PACKET_PARTS = {
    "packet": ("meterpress_packet.h", METER_FILES),
    "decoder": ("meterpress_packet_decoder.h", DECODER_FILES),
}


def write_folder(model: Model, folder: Path, prefix: Prefix) -> None:
    files = usual_files(model)
    write_files(prefix.renaming(files).files(files), folder)


def usual_files(model: Model) -> Files:
    """As they are without a prefix."""
    files = frame_files(model) | packet_files(model)
    if has_packets(model):
        for part, (header, sources) in PACKET_PARTS.items():
            files[header] = with_helpers(str(files[header]), part, sources)
        files |= _packet_example(model)
    return files


def _packet_example(model: Model) -> dict[str, str]:
    unit = unit_in(model.grid.unit or "")
    values: dict[str, object] = {
        "example_sources": " ".join(METER_FILES),
        "resolution": float(model.grid.resolution),
        "unit": f" {unit}" if unit else "",
    }
    return fill_in("example_templates", values)


def write_files(files: Files, folder: Path) -> None:
    for name, contents in files.items():
        data = contents.encode(errors="surrogateescape") if isinstance(contents, str) else contents
        (folder / name).write_bytes(data)
