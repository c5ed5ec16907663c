"""Static measures of paired programs: eight heuristics, and measures that treat both alike."""
