"""The product's words as frozen types, with digests and errors. No I/O."""
