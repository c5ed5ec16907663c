/* Moves the sun and the four giant planets, and prints their energy before and after. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BODIES = 5 };

static const double PI = 3.141592653589793, DAYS_A_YEAR = 365.24, STEP = 0.01;

typedef struct {
    double position[3], velocity[3], mass;
} Body;

/* By the day and in suns, until `set_up` has run. */
static Body bodies[BODIES] = {
    {{0, 0, 0}, {0, 0, 0}, 1},
    {{4.841431442464721, -1.1603200440274284, -0.10362204447112311},
     {0.001660076642744037, 0.007699011184197404, -6.90460016972063e-05},
     0.0009547919384243266},
    {{8.34336671824458, 4.124798564124305, -0.4035234171143214},
     {-0.002767425107268624, 0.004998528012349172, 2.3041729757376393e-05},
     0.0002858859806661308},
    {{12.894369562139131, -15.111151401698631, -0.22330757889265573},
     {0.002964601375647616, 0.0023784717395948095, -2.9658956854023756e-05},
     4.366244043351563e-05},
    {{15.379697114850917, -25.919314609987964, 0.17925877295037118},
     {0.0026806777249038932, 0.001628241700382423, -9.515922545197159e-05},
     5.1513890204661145e-05},
};

static double squared(const double *v) { return v[0] * v[0] + v[1] * v[1] + v[2] * v[2]; }

static void subtract(const double *a, const double *b, double *gap) {
    for (int axis = 0; axis < 3; axis++) gap[axis] = a[axis] - b[axis];
}

static void set_up(void) {
    for (int i = 0; i < BODIES; i++) bodies[i].mass *= 4 * PI * PI;
    for (int i = 1; i < BODIES; i++)
        for (int axis = 0; axis < 3; axis++) {
            bodies[i].velocity[axis] *= DAYS_A_YEAR;
            bodies[0].velocity[axis] -= bodies[i].velocity[axis] * bodies[i].mass / bodies[0].mass;
        }
}

static double energy(void) {
    double sum = 0, gap[3];
    for (Body *a = bodies; a < bodies + BODIES; a++) {
        sum += a->mass * squared(a->velocity) / 2;
        for (Body *b = a + 1; b < bodies + BODIES; b++) {
            subtract(a->position, b->position, gap);
            sum -= a->mass * b->mass / sqrt(squared(gap));
        }
    }
    return sum;
}

static void advance(void) {
    for (Body *a = bodies; a < bodies + BODIES; a++)
        for (Body *b = a + 1; b < bodies + BODIES; b++) {
            double gap[3];
            subtract(a->position, b->position, gap);
            double far = squared(gap), pull = STEP / (far * sqrt(far));
            for (int axis = 0; axis < 3; axis++) {
                a->velocity[axis] -= gap[axis] * b->mass * pull;
                b->velocity[axis] += gap[axis] * a->mass * pull;
            }
        }
    for (Body *a = bodies; a < bodies + BODIES; a++)
        for (int axis = 0; axis < 3; axis++) a->position[axis] += STEP * a->velocity[axis];
}

int main(int argc, char **argv) {
    set_up();
    printf("%.9f\n", energy());
    for (long steps = argc > 1 ? atol(argv[1]) : 0; steps > 0; steps--) advance();
    printf("%.9f\n", energy());
}
