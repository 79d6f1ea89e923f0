"""What flows between the folded features, the network and the folded mixture."""

from amaranth.lib import data, stream

from meterpress.rtl.exact.ports import SYMBOL
from meterpress.rtl.streams import stream_of


def points_of(centres: int) -> stream.Signature:
    """For each reading: whether symbols may be below 0, its own symbol, and the centres."""
    return stream_of(negative=1, symbol=SYMBOL, centres=data.ArrayLayout(SYMBOL, centres))
