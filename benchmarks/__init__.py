"""Timings of whole training steps; see docs/performance.md."""
