"""The planner's program: an encoder's choices, and all of a frame but its symbols' counts.

It follows `codec/exact/`, for one window without context. docs/frames.md has the rules.
"""

from functools import cache

from meterpress.rtl.exact.microcode import planning, routines, writing
from meterpress.rtl.exact.microcode.instructions import Assembler, Op
from meterpress.rtl.exact.microcode.instructions import Condition as If


@cache
def plan_for(length: int) -> Assembler:
    """Variables named `a` and `b` hold a value for a few instructions only."""
    p = Assembler()
    p.label("idle")
    p.jump("idle", If.NO_WINDOW)
    planning.survey(p, length)
    planning.plan_packed(p)
    planning.find_divisor(p)
    planning.find_lowering(p)
    planning.find_width(p)
    writing.send_symbols(p)
    writing.put_header(p)
    writing.put_runs(p)
    writing.put_settling(p)
    writing.put_readings(p)
    writing.choose(p)
    writing.put_packed(p)
    p.label("done")
    p.do(Op.RELEASE)
    p.jump("idle")
    routines.arithmetic(p)
    routines.quantizer(p)
    return p
