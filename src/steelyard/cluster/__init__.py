"""Runs the engine's units on Dask workers, in pools, over mutual TLS."""
