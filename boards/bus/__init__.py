"""Bridges between a core and its host: AXI and UART."""
