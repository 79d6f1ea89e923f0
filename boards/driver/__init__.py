"""Host driver for a meterpress board. It needs NumPy, and pynq or pyserial.

    encoder = Encoder.on_pynq()                     # or Encoder.on_serial("/dev/ttyUSB1")
    encoder.self_test()
    [reply] = encoder.encode([counts])              # reply.frame, reply.label, reply.probabilities
    [frame] = encoder.exact([counts], max_error=0)  # bytes
    encoder.load("retrained.npz")                   # from `meterpress weights`

Both calls take any number of windows, as the rows of an array.
As a script it runs the self-test: `python driver.py [SERIAL_PORT]`.
"""
