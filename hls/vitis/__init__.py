"""The meter's networks as Vitis HLS projects, by way of hls4ml."""
