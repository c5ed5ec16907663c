/* Writes the reverse complement of each DNA sequence. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 60 };

static char complement[256];

static void write_reversed(const unsigned char *sequence, size_t length) {
    char line[WIDTH + 1];
    while (length) {
        int filled = 0;
        while (length && filled < WIDTH) line[filled++] = complement[sequence[--length]];
        line[filled] = '\n';
        fwrite(line, 1, filled + 1, stdout);
    }
}

int main(void) {
    const char *from = "ACGTUMRWSYKVHDBN", *to = "TGCAAKYWSRMBDHVN";
    for (int i = 0; from[i]; i++) complement[(int)from[i]] = complement[tolower(from[i])] = to[i];
    char line[4096];
    unsigned char *sequence = NULL;
    size_t length = 0, room = 0;
    while (fgets(line, sizeof line, stdin)) {
        if (line[0] == '>') {
            write_reversed(sequence, length);
            length = 0;
            fputs(line, stdout);
            continue;
        }
        size_t more = strcspn(line, "\n");
        if (length + more >= room && !(sequence = realloc(sequence, room = 2 * room + sizeof line))) abort();
        memcpy(sequence + length, line, more);
        length += more;
    }
    write_reversed(sequence, length);
    free(sequence);
}
