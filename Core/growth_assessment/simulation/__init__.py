"""Simulated CBCT scans, whose anatomy is known exactly."""
