"""Whole programs, built by any toolchain, verified and timed beside a reference."""
