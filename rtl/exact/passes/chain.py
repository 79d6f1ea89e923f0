"""The passes joined to the coders: all of the exact path but the predictor."""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import connect, flipped

from meterpress.rtl.exact.coders.bank import CoderBank
from meterpress.rtl.exact.passes.choice import Choice
from meterpress.rtl.exact.passes.division import Division
from meterpress.rtl.exact.passes.lowering import Lowering
from meterpress.rtl.exact.passes.survey import Survey
from meterpress.rtl.exact.passes.writer import MOST_TOKENS, Writer
from meterpress.rtl.exact.ports import WORD, framing
from meterpress.rtl.queues import Buffer, Queue
from meterpress.rtl.store import Store

# Enough symbols to keep the predictor busy while the next header is written.
_SYMBOLS_AHEAD = 32
# The most windows in flight. Half as many keep a single coder busy.
_WINDOWS = 8


class Chain(wiring.Component):
    """Works on several windows at once, and gives their frames in order.

        readings → survey → division → lowering → writer → (predictor) → coders → choice → frame
                      └──────────────── kept, in case packing wins ─────────────────┘

    Every window is predicted, even one that is flat or all missing.
    """

    def __init__(self, length: int, coders: int, store: Store) -> None:
        self._length, self._coders, self._store = length, coders, store
        super().__init__(framing(length))

    def elaborate(self, platform: Any) -> Module:
        m, length = Module(), self._length
        m.submodules.survey = survey = Survey(length)
        m.submodules.division = division = Division(length)
        m.submodules.lowering = lowering = Lowering(length)
        m.submodules.writer = writer = Writer(length)
        m.submodules.symbols = symbols = Queue(WORD, _SYMBOLS_AHEAD)
        # The predictor may want a whole window before it gives any counts.
        token = writer.tokens.payload.shape()
        m.submodules.tokens = tokens = Queue(token, MOST_TOKENS * length)
        m.submodules.next_token = next_token = Buffer(token)
        m.submodules.coders = coders = CoderBank(length, self._coders)
        m.submodules.choice = choice = Choice(
            length, _WINDOWS if self._coders > 1 else _WINDOWS // 2
        )
        for source, sink in (
            (flipped(self.readings), survey.readings),
            (flipped(self.mode), survey.mode),
            (survey.sizes, division.sizes),
            (survey.window, division.survey),
            (division.divided, lowering.divided),
            (division.window, lowering.lattice),
            (lowering.quantized, writer.quantized),
            (lowering.window, writer.choices),
            (writer.symbols, symbols.inputs),
            (symbols.outputs, flipped(self.symbols)),
            (writer.tokens, tokens.inputs),
            (tokens.outputs, next_token.inputs),
            (next_token.outputs, coders.tokens),
            (flipped(self.counts), coders.counts),
            (survey.copies, choice.readings),
            (survey.extremes, choice.extremes),
            (coders.size, choice.predicted_size),
            (choice.verdict, coders.verdict),
            (coders.frame, choice.predicted),
            (choice.frame, flipped(self.frame)),
        ):
            connect(m, source, sink)
        m.d.comb += [each.bound.eq(self._store.setting("bound")) for each in (survey, writer)]
        m.d.comb += [each.tag.eq(self._store.setting("tag")) for each in (coders, choice)]
        m.d.comb += self.size.eq(choice.size)
        return m
