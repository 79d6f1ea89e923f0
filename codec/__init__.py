"""The frame format, its reference encoder and decoder, and the archive."""
