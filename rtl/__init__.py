"""Amaranth cores generated from an integer model."""
