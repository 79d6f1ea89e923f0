"""A signal's past values, for the stages of a pipeline that never stalls."""

from amaranth import Module, Value

from meterpress.rtl.streams import register


class Delays:
    """`delays[n]` is the value n cycles ago. Registers are added as they are asked for."""

    def __init__(self, m: Module, value: Value, name: str, *, reset: bool = False) -> None:
        self._m, self._values, self._name, self._reset = m, [value], name, reset

    def __getitem__(self, cycles: int) -> Value:
        """Call this outside any `If`, which the new registers would otherwise obey."""
        values = self._values
        while len(values) <= cycles:
            name = f"{self._name}{len(values)}"
            values.append(register(self._m, values[-1], name, reset=self._reset))
        return values[cycles]
