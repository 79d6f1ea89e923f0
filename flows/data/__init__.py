"""The commands that convert, compress, decompress and inspect."""
