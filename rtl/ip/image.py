"""A load image's layout for other programs, and the image as text for `$readmemh`."""

from typing import Any

import numpy as np
from amaranth import Shape
from amaranth.lib import data

from meterpress.rtl.contents import Contents
from meterpress.rtl.dataflow.products import Products
from meterpress.rtl.layout import Layout
from meterpress.rtl.store import checksum_start, load_image


def image_layout(layout: Layout) -> dict[str, Any]:
    """docs/ip.md says how an image follows from this."""
    contents = layout.contents
    tables = [
        {
            "name": name,
            "words": len(table.words),
            "bits": table.layout.size,
            "banks": contents.banks if name in contents.banked else 1,
            "fields": _fields(table.layout),
        }
        for name, table in contents.tables.items()
    ]
    settings = [
        {"name": name, "bits": bits, "banks": contents.banks if name in contents.banked else 1}
        for name, (bits, _) in contents.settings.items()
    ]
    return {
        "build_id": f"{contents.build_id:08x}",
        "bytes": len(load_image(contents)),
        "crc_start": checksum_start(contents),
        "tables": tables,
        "settings": settings,
        "folded_layers": _folded_layers(layout),
    }


def _folded_layers(layout: Layout) -> list[dict[str, Any]]:
    """What the order of a streamed core's weights depends on."""
    plans = [*layout.sketch.networks] if layout.sketch else []
    plans += [layout.exact.prediction.network] if layout.exact else []
    return [
        {"name": plan.layer_name(index), **_arithmetic(folding.products)}
        for plan in plans
        for index, folding in enumerate(plan.foldings)
    ]


def _arithmetic(products: Products) -> dict[str, Any]:
    """The corrections, found by giving `products` one weight in each row."""
    ones = np.ones((products.rows, 1), np.int64)
    at_zero = products.excess(0 * ones)
    by_bit = (products.excess(ones << bit) - at_zero for bit in range(products.weight_bits))
    return {
        "rows": products.rows,
        "lanes": products.lanes,
        "skews": products.skews,
        "borrowing_rows": np.flatnonzero(products.stored(-ones) != -1).tolist(),
        "row_excess": at_zero.tolist(),
        "bit_excess": [int(each[0]) for each in by_bit],
    }


def _fields(layout: data.Layout) -> list[dict[str, Any]]:
    """An array is one field with a `count`."""
    if isinstance(layout, data.ArrayLayout):
        parts: list[Any] = [("values", layout)]
    else:
        parts = [(name, field.shape) for name, field in layout]
    fields = []
    for name, shape in parts:
        count = 1
        while isinstance(shape, data.ArrayLayout):
            count, shape = count * shape.length, shape.elem_shape
        plain = Shape.cast(shape)
        fields.append({"name": name, "count": count, "bits": plain.width, "signed": plain.signed})
    return fields


def image_as_hex(contents: Contents) -> str:
    image = load_image(contents)
    heading = f"// {len(image)} bytes: model {contents.model_id:08x}, build {contents.build_id:08x}"
    return "\n".join([heading, image.hex("\n"), ""])
