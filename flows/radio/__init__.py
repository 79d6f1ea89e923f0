"""`transmit`: readings played through meters and a radio, and what that costs."""
