"""Moves the sun and the four giant planets, and prints their energy before and after."""

import sys
from dataclasses import dataclass
from itertools import combinations
from math import dist, hypot, pi, sqrt

SUN_MASS, DAYS_A_YEAR, STEP = 4 * pi * pi, 365.24, 0.01
# Position, velocity by the day, and mass in suns.
PLANETS = [
    (
        (4.841431442464721, -1.1603200440274284, -0.10362204447112311),
        (0.001660076642744037, 0.007699011184197404, -6.90460016972063e-05),
        0.0009547919384243266,
    ),
    (
        (8.34336671824458, 4.124798564124305, -0.4035234171143214),
        (-0.002767425107268624, 0.004998528012349172, 2.3041729757376393e-05),
        0.0002858859806661308,
    ),
    (
        (12.894369562139131, -15.111151401698631, -0.22330757889265573),
        (0.002964601375647616, 0.0023784717395948095, -2.9658956854023756e-05),
        4.366244043351563e-05,
    ),
    (
        (15.379697114850917, -25.919314609987964, 0.17925877295037118),
        (0.0026806777249038932, 0.001628241700382423, -9.515922545197159e-05),
        5.1513890204661145e-05,
    ),
]


@dataclass(slots=True)
class Body:
    x: float
    y: float
    z: float
    vx: float
    vy: float
    vz: float
    mass: float


def solar_system():
    sun = Body(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, SUN_MASS)
    planets = [
        Body(*position, *(speed * DAYS_A_YEAR for speed in velocity), mass * SUN_MASS)
        for position, velocity, mass in PLANETS
    ]
    for planet in planets:
        sun.vx -= planet.vx * planet.mass / SUN_MASS
        sun.vy -= planet.vy * planet.mass / SUN_MASS
        sun.vz -= planet.vz * planet.mass / SUN_MASS
    return [sun, *planets]


def energy(bodies):
    kinetic = sum(a.mass * hypot(a.vx, a.vy, a.vz) ** 2 / 2 for a in bodies)
    pairs = combinations(bodies, 2)
    return kinetic - sum(a.mass * b.mass / dist((a.x, a.y, a.z), (b.x, b.y, b.z)) for a, b in pairs)


def advance(bodies):
    for a, b in combinations(bodies, 2):
        dx, dy, dz = a.x - b.x, a.y - b.y, a.z - b.z
        far = dx * dx + dy * dy + dz * dz
        pull = STEP / (far * sqrt(far))
        on_a, on_b = b.mass * pull, a.mass * pull
        a.vx -= dx * on_a
        a.vy -= dy * on_a
        a.vz -= dz * on_a
        b.vx += dx * on_b
        b.vy += dy * on_b
        b.vz += dz * on_b
    for a in bodies:
        a.x += STEP * a.vx
        a.y += STEP * a.vy
        a.z += STEP * a.vz


def main(steps):
    bodies = solar_system()
    print(f"{energy(bodies):.9f}")
    for _ in range(steps):
        advance(bodies)
    print(f"{energy(bodies):.9f}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
