"""Packets that test a decoder or an encoder, with what the reference makes of them."""
