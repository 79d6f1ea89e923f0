"""The columns that say how far a value can be trusted. Every command keeps them.

- `kind` is one of `KINDS`; null means exact.
- `max_error` is the bound of a bounded value, in its unit.
- `gap_total` is what a register gained across a gap. Such a row has a `length` and no value.
"""

import polars as pl

# From the most trusted to the least. Of two values of one interval, the more trusted one is kept.
KINDS = pl.Enum(["exact", "bounded", "sketch", "estimated"])
