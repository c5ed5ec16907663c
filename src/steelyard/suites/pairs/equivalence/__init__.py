"""Whether the two sides of a pair behave alike, found by running both on the same inputs."""
