"""General compressors on one window at a time, with their best settings for so few readings.

Each takes a window's present readings and is charged nothing for its gaps. The lossless ones get
readings rounded to steps of twice the bound plus one.
"""

from collections.abc import Callable

import numpy as np
import zstandard
from numpy.typing import NDArray
from pcodec import ChunkConfig, DeltaSpec, wrapped
from pysz import sz, szAlgorithm, szConfig

Row = NDArray[np.int64]
Sizer = Callable[[Row], int]

_DICTIONARY_BYTES = 16 << 10


def mean_sizes(train: list[Row], test: list[Row], bound: int) -> dict[str, float]:
    """Each peer's mean bytes on `test`, with whichever of its settings does best there."""

    def best(sizers: list[Sizer], rows: list[Row]) -> float:
        return min(float(np.mean([size(row) for row in rows])) for size in sizers)

    known, steps = ([(row + bound) // (2 * bound + 1) for row in each] for each in (train, test))
    predictors = szAlgorithm.INTERP, szAlgorithm.LORENZO_REG, szAlgorithm.NOPRED
    deltas = DeltaSpec.auto(), DeltaSpec.no_op(), DeltaSpec.try_consecutive(1)
    return {
        "SZ3": best([sz3(bound, each) for each in predictors], test),
        "pcodec": best([pcodec(each) for each in deltas], steps),
        "zstd with a dictionary": best([_zstd(known, each) for each in (False, True)], steps),
        "Delta + Rice": best([_rice], steps),
    }


def sz3(bound: int, predictor: int = szAlgorithm.LORENZO_REG) -> Sizer:
    def size(row: Row) -> int:
        config = szConfig()
        config.absErrorBound, config.cmprAlgo = bound + 0.499, predictor
        return len(sz.compress(row.astype(np.int32), config)[0])

    return size


def pcodec(delta: DeltaSpec) -> Sizer:
    """In its wrapped form, which has no file header."""
    file, config = wrapped.FileCompressor(), ChunkConfig(delta_spec=delta)

    def size(row: Row) -> int:
        chunk = file.chunk_compressor(row.astype(np.int32), config)
        return len(chunk.write_meta()) + len(chunk.write_page(0))

    return size


def _zigzag(row: Row) -> Row:
    return row << 1 ^ row >> 63


def _varints(row: Row, differences: bool) -> bytes:
    groups = _zigzag(np.diff(row, prepend=0) if differences else row)[:, None] >> 7 * np.arange(6)
    more = groups >= 128
    return (groups & 127 | more << 7).astype(np.uint8)[(groups > 0) | (np.arange(6) == 0)].tobytes()


def _zstd(known: list[Row], differences: bool) -> Sizer:
    samples: list[bytes | bytearray | memoryview] = [_varints(row, differences) for row in known]
    bare = zstandard.ZstdCompressionParameters.from_level(
        19, format=zstandard.FORMAT_ZSTD1_MAGICLESS, write_content_size=False, write_dict_id=False
    )
    dictionary = zstandard.train_dictionary(_DICTIONARY_BYTES, samples, level=19)
    compressor = zstandard.ZstdCompressor(dict_data=dictionary, compression_params=bare)
    return lambda row: len(compressor.compress(_varints(row, differences)))


def _rice(row: Row) -> int:
    """Of differences, or of heights above the least reading, after any common divisor."""
    divisor = max(int(np.gcd.reduce(row)), 1)
    row, shifts, sizes = row // divisor, np.arange(32)[:, None], []
    for start, codes in ((row[0], _zigzag(np.diff(row))), (row.min(), row - row.min())):
        # A quotient of 8 or more escapes to the bit length of the largest code.
        escape = 8 + int(codes.max(initial=0)).bit_length()
        bits = np.where(codes >> shifts < 8, (codes >> shifts) + 1 + shifts, escape).sum(axis=1)
        opening = _varints(np.array([start, *[divisor] * (divisor > 1)]), False)
        sizes.append(1 + len(opening) + -(-int(bits.min()) // 8))
    return min(sizes)
