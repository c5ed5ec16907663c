/* Counts the k-mers of a DNA sequence in a hash table, at two bits a letter. */
#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char LETTERS[] = "ACGT";

typedef struct {
    uint64_t key;
    long count; /* 0 in a free slot */
} Slot;

typedef struct {
    Slot *slots;
    int bits;
    size_t used;
} Table;

static void *checked(void *memory) {
    if (!memory) abort();
    return memory;
}

static Table new_table(int bits) {
    return (Table){checked(calloc((size_t)1 << bits, sizeof(Slot))), bits, 0};
}

static Slot *slot_for(const Table *table, uint64_t key) {
    size_t last = ((size_t)1 << table->bits) - 1, at = key * 0x9E3779B97F4A7C15 >> (64 - table->bits);
    while (table->slots[at].count && table->slots[at].key != key) at = (at + 1) & last;
    return &table->slots[at];
}

static void add(Table *table, uint64_t key, long count) {
    Slot *slot = slot_for(table, key);
    table->used += !slot->count;
    *slot = (Slot){key, slot->count + count};
    if (table->used >> (table->bits - 1)) {
        Table larger = new_table(table->bits + 2);
        for (size_t at = 0; at < (size_t)1 << table->bits; at++)
            if (table->slots[at].count) add(&larger, table->slots[at].key, table->slots[at].count);
        free(table->slots);
        *table = larger;
    }
}

static int code_of(char letter) {
    const char *found = strchr(LETTERS, toupper(letter));
    if (!found) exit(2);
    return found - LETTERS;
}

static Table counted(const char *codes, size_t length, int k) {
    Table table = new_table(6);
    uint64_t key = 0, mask = ((uint64_t)1 << 2 * k) - 1;
    for (size_t at = 0; at < length; at++) {
        key = (key << 2 | codes[at]) & mask;
        if (at + 1 >= (size_t)k) add(&table, key, 1);
    }
    return table;
}

static int commonest_first(const void *a, const void *b) {
    const Slot *left = a, *right = b;
    if (left->count != right->count) return left->count < right->count ? 1 : -1;
    return (left->key > right->key) - (left->key < right->key);
}

static void print_shares(const char *codes, size_t length, int k) {
    Table table = counted(codes, length, k);
    qsort(table.slots, (size_t)1 << table.bits, sizeof(Slot), commonest_first);
    for (Slot *slot = table.slots; slot->count; slot++) {
        for (int i = k - 1; i >= 0; i--) putchar(LETTERS[slot->key >> 2 * i & 3]);
        printf(" %.3f\n", 100.0 * slot->count / (length - k + 1));
    }
    putchar('\n');
    free(table.slots);
}

static void print_count(const char *codes, size_t length, const char *kmer) {
    Table table = counted(codes, length, strlen(kmer));
    uint64_t key = 0;
    for (const char *letter = kmer; *letter; letter++) key = key << 2 | code_of(*letter);
    printf("%ld\t%s\n", slot_for(&table, key)->count, kmer);
    free(table.slots);
}

int main(void) {
    char line[4096], *codes = NULL;
    size_t length = 0, room = 0;
    while (fgets(line, sizeof line, stdin) && strncmp(line, ">THREE", 6)) continue;
    while (fgets(line, sizeof line, stdin) && line[0] != '>') {
        if (length + sizeof line > room) codes = checked(realloc(codes, room = 2 * room + sizeof line));
        for (char *letter = line; *letter && *letter != '\n'; letter++) codes[length++] = code_of(*letter);
    }
    print_shares(codes, length, 1);
    print_shares(codes, length, 2);
    const char *kmers[] = {"GGT", "GGTA", "GGTATT", "GGTATTTTAATT", "GGTATTTTAATTTATAGT"};
    for (int i = 0; i < 5; i++) print_count(codes, length, kmers[i]);
    free(codes);
}
