"""The built-in benchmark families. Each is a thin layer on the engine."""
