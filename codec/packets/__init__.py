"""What a meter sends over a radio that loses packets. docs/packets.md specifies the bytes."""
