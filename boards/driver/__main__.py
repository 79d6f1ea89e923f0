"""The self-test, as a script."""

import sys

from meterpress.boards.driver.encoder import Encoder
from meterpress.boards.driver.results import BoardError

if __name__ == "__main__":
    try:
        board = Encoder.on_serial(sys.argv[1]) if sys.argv[1:] else Encoder.on_pynq()
        print(f"self-test passed: {board.self_test()} vectors")
    except (BoardError, OSError) as failure:
        sys.exit(f"self-test failed: {failure}")
