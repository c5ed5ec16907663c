/* Counts and replaces patterns in DNA, with the C library's regular expressions. */
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *bytes;
    size_t length, room;
} Text;

static const char *VARIANTS[] = {
    "agggtaaa|tttaccct",         "[cgt]gggtaaa|tttaccc[acg]", "a[act]ggtaaa|tttacc[agt]t",
    "ag[act]gtaaa|tttac[agt]ct", "agg[act]taaa|ttta[agt]cct", "aggg[acg]aaa|ttt[cgt]ccct",
    "agggt[cgt]aa|tt[acg]accct", "agggta[cgt]a|t[acg]taccct", "agggtaa[cgt]|[acg]ttaccct",
};
static const char *REPLACEMENTS[][2] = {
    {"tHa[Nt]", "<4>"}, {"aND|caN|Ha[DS]|WaS", "<3>"}, {"a[NSt]|BY", "<2>"},
    {"<[^>]*>", "|"},   {"\\|[^|][^|]*\\|", "-"},
};

static void append(Text *text, const char *bytes, size_t length) {
    if (text->length + length >= text->room) {
        text->room = 2 * (text->length + length) + 1;
        if (!(text->bytes = realloc(text->bytes, text->room))) abort();
    }
    memcpy(text->bytes + text->length, bytes, length);
    text->bytes[text->length += length] = '\0';
}

/* Returns how many matches there are. With a replacement, the text is rewritten. */
static long scan(Text *text, const char *pattern, const char *replacement) {
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED)) abort();
    Text result = {0};
    size_t at = 0;
    long count = 0;
    for (;; count++) {
        /* Without its end given, each search would measure the rest of the text again. */
        regmatch_t match = {.rm_so = 0, .rm_eo = text->length - at};
        if (regexec(&compiled, text->bytes + at, 1, &match, REG_STARTEND)) break;
        if (replacement) {
            append(&result, text->bytes + at, match.rm_so);
            append(&result, replacement, strlen(replacement));
        }
        at += match.rm_eo;
    }
    if (replacement) {
        append(&result, text->bytes + at, text->length - at);
        free(text->bytes);
        *text = result;
    }
    regfree(&compiled);
    return count;
}

int main(void) {
    static char block[1 << 16];
    Text text = {0};
    append(&text, "", 0);
    for (size_t length; (length = fread(block, 1, sizeof block, stdin));) append(&text, block, length);
    size_t whole = text.length;
    scan(&text, ">[^\n]*\n|\n", "");
    size_t stripped = text.length;
    for (int i = 0; i < 9; i++) printf("%s %ld\n", VARIANTS[i], scan(&text, VARIANTS[i], NULL));
    for (int i = 0; i < 5; i++) scan(&text, REPLACEMENTS[i][0], REPLACEMENTS[i][1]);
    printf("\n%zu\n%zu\n%zu\n", whole, stripped, text.length);
    free(text.bytes);
}
