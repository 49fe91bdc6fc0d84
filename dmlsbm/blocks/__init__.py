"""Blocks: the form in which every network is held."""
