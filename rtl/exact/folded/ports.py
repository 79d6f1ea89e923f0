"""What flows between the folded features, the network and the folded mixture."""

from amaranth.lib import data, stream

from meterpress.quant.fixed import Fixed
from meterpress.rtl.exact.ports import SYMBOL
from meterpress.rtl.streams import beats, stream_of, vector


def points_of(centres: int) -> stream.Signature:
    """For each reading: whether symbols may be below 0, its own symbol, and the centres."""
    return stream_of(negative=1, symbol=SYMBOL, centres=data.ArrayLayout(SYMBOL, centres))


def values_of(format: Fixed, width: int) -> stream.Signature:
    """A network's inputs or outputs, `width` to a beat."""
    return vector(format) if width == 1 else beats(format, width)
