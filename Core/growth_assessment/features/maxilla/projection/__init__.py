"""Derivation of a lateral cephalogram from a CBCT scan."""
