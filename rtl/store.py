"""A model's storage in a core: constants and ROMs, or registers and RAMs with a loader."""

from copy import copy
from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import crc, data, memory, wiring
from amaranth.lib.wiring import In, Out

from meterpress.rtl.contents import Contents, Table
from meterpress.rtl.streams import IMAGE

_MOST_ROWS_IN_LOGIC = 128


def ram(
    m: Module, name: str, shape: Any, depth: int, init: list[int] | None = None, **attrs: str
) -> Any:
    """A memory whose user never reads the address being written, so it needs no bypass logic."""
    block = memory.Memory(
        shape=shape, depth=max(depth, 2), init=init or [], attrs={"no_rw_check": 1, **attrs}
    )
    m.submodules[name] = block
    return block


def small_rom(
    m: Module, name: str, layout: data.Layout, rows: list[Any], address: Value, enable: Any = 1
) -> Any:
    """The row at `address`, one cycle later. A few rows stay in logic, to spare a block RAM."""
    style = {"rom_style": "logic"} if len(rows) <= _MOST_ROWS_IN_LOGIC else {}
    words = [layout.const(row).as_bits() for row in rows]
    port = ram(m, name, layout.size, 1 << len(address), words, **style).read_port()
    m.d.comb += [port.addr.eq(address), port.en.eq(enable)]
    return data.View(layout, port.data)


def _bytes(bits: int) -> int:
    return -(-bits // 8)


def checksum_start(contents: Contents) -> int:
    """The CRC starts from the build's identity, so that another build's image fails it."""
    return contents.build_id & 0xFFFF


def _checksum(contents: Contents) -> Any:
    algorithm = crc.Algorithm(
        crc_width=16,
        polynomial=0x1021,
        initial_crc=checksum_start(contents),
        reflect_input=False,
        reflect_output=False,
        xor_output=0,
    )
    return algorithm(8)


def _packed_settings(contents: Contents) -> tuple[int, int]:
    width = packed = 0
    for bits, value in contents.settings.values():
        packed |= value << width
        width += bits
    return width, packed


def load_image(contents: Contents) -> bytes:
    """What the loader takes: each table's words, the settings and a CRC, high bytes first."""
    body = b"".join(
        word.to_bytes(_bytes(table.layout.size))
        for table in contents.tables.values()
        for word in table.words
    )
    width, packed = _packed_settings(contents)
    body += packed.to_bytes(_bytes(width))
    return body + _checksum(contents).compute(body).to_bytes(2)


class Store:
    """A model's tables and settings, for the cores. Unless they are ROM, a `Loader` writes them."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.rom = contents.options.rom
        width, packed = _packed_settings(contents)
        widest = max(width, *(table.layout.size for table in contents.tables.values()))
        # A whole image shifts through this register, and the settings at its end stay there.
        self.chain = Signal(widest, init=packed, reset_less=True)
        deepest = max(len(table.words) for table in contents.tables.values())
        self.address = Signal(range(deepest), reset_less=True)
        self.write = {
            name: Signal(name=f"write_{name}", reset_less=True) for name in contents.tables
        }
        self._bank: Value | None = None

    def in_bank(self, bank: Value) -> Store:
        """The same store, for a core that works on the section `bank`."""
        view = copy(self)
        view._bank = bank if self.contents.banks > 1 else None
        return view

    def setting(self, name: str) -> Value:
        offset = 0
        for each, (bits, value) in self.contents.settings.items():
            if each == name:
                whole = Const(value, bits) if self.rom else self.chain[offset : offset + bits]
                if self._bank is None or name not in self.contents.banked:
                    return whole
                return whole.word_select(self._bank, bits // self.contents.banks)
            offset += bits
        raise KeyError(name)

    def read(self, m: Module, name: str, address: Any, enable: Any = 1) -> Any:
        """The word at `address`, one cycle later."""
        table: Table = self.contents.tables[name]
        if self._bank is not None and name in self.contents.banked:
            address = address * self.contents.banks + self._bank
        block = ram(m, name, table.layout.size, len(table.words), table.words)
        port = block.read_port()
        m.d.comb += [port.addr.eq(address), port.en.eq(enable)]
        if not self.rom:
            write = block.write_port()
            m.d.comb += [
                write.addr.eq(self.address),
                write.data.eq(self.chain),
                write.en.eq(self.write[name]),
            ]
        return data.View(table.layout, port.data)


class Loader(wiring.Component):
    """Takes an image at one byte every two cycles.

    `loaded` falls with an image's first byte, and rises only after its last if the CRC holds. No
    reset touches any of this, so a half-loaded model stays unusable.
    """

    image: In(IMAGE)  # type: ignore[valid-type]
    loaded: Out(1)  # type: ignore[valid-type]

    def __init__(self, store: Store) -> None:
        self._store = store
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        store, image = self._store, self.image
        parts = [
            (name, _bytes(table.layout.size), len(table.words))
            for name, table in store.contents.tables.items()
        ]
        parts += [("settings", 1, _bytes(_packed_settings(store.contents)[0])), ("crc", 1, 2)]
        done = len(parts)

        part = Signal(range(done + 1), init=done, reset_less=True)
        byte = Signal(range(max(size for _, size, _ in parts) + 1), reset_less=True)
        loaded = Signal(init=1, reset_less=True)
        taken = Signal(reset_less=True)
        m.submodules.crc = checksum = _checksum(store.contents).create()
        first = image.payload.first
        accept = image.valid & image.ready & (first | (part != done))
        m.d.comb += [
            image.ready.eq(~taken),
            self.loaded.eq(loaded),
            checksum.data.eq(image.payload.data),
            checksum.valid.eq(accept),
            checksum.start.eq(accept & first),
        ]
        m.d.sync += taken.eq(accept)
        with m.If(accept & first):
            m.d.sync += [part.eq(0), byte.eq(0), store.address.eq(0), loaded.eq(0)]
        with m.If(accept & (first | (part != done - 1))):
            m.d.sync += store.chain.eq(Cat(image.payload.data, store.chain))

        word_ends = Signal()
        part_ends = Signal()
        with m.Switch(part):
            for index, (name, size, depth) in enumerate(parts):
                with m.Case(index):
                    m.d.comb += [
                        word_ends.eq(byte == size - 1),
                        part_ends.eq(store.address == depth - 1),
                    ]
                    if name in store.write:
                        m.d.comb += store.write[name].eq(taken)
        with m.If(taken):
            m.d.sync += byte.eq(byte + 1)
            with m.If(word_ends):
                m.d.sync += [byte.eq(0), store.address.eq(store.address + 1)]
                with m.If(part_ends):
                    m.d.sync += [store.address.eq(0), part.eq(part + 1)]
                    with m.If(part == done - 1):
                        m.d.sync += loaded.eq(checksum.match_detected)
        return m
