"""Do the whole job on the embedded sample, up to an iCEBreaker bitstream."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", help="where to write (meterpress-demo)")
    parser.add_argument("--steps", type=int, metavar="N", help="training steps, as for train")


def run(**options: Any) -> Result:
    return meterpress.demo(**options)


def describe(result: Result) -> str:
    return _SUMMARY.format(**result, names=", ".join(result["classes"]))


_SUMMARY = """\
Measured on {windows} days of {meters} SimBench meters that training did not see:
  size       {bytes_a_frame:g} bytes a day of {readings_a_frame} readings, their total exact; \
{bytes_of_exact_frames:.0f} bytes with no loss
  error      RMSE {relative_rmse:.4f} of each day's range; in the same bytes, PCA gives \
{pca_relative_rmse:.4f} and plain quantization {plain_relative_rmse:.4f}
  accuracy   {accuracy:.1%} of days ({names}); always naming the commonest class gives \
{commonest_class_accuracy:.1%}
  verified   {frames_compared} frames equal in the reference, Brevitas, QONNX, C and the Verilog
  hardware   {logic_cells} of {logic_cells_available} cells, \
{block_rams} of {block_rams_available} block RAMs, \
up to {max_mhz:.1f} MHz (placed and routed); {cycles_a_frame} cycles a frame
Files:
  model      {model}
  archive    {archive}
  design     {design}
  bitstream  {bitstream}
  report     {report}"""
