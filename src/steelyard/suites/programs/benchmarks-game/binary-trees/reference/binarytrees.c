/* Allocates, walks and frees perfect binary trees. */
#include <stdio.h>
#include <stdlib.h>

typedef struct Node {
    struct Node *left, *right;
} Node;

static Node *grow(int depth) {
    Node *node = malloc(sizeof *node);
    if (!node) abort();
    node->left = depth ? grow(depth - 1) : NULL;
    node->right = depth ? grow(depth - 1) : NULL;
    return node;
}

static long count(const Node *node) {
    return node->left ? 1 + count(node->left) + count(node->right) : 1;
}

static void drop(Node *node) {
    if (node->left) {
        drop(node->left);
        drop(node->right);
    }
    free(node);
}

static long count_new(int depth) {
    Node *tree = grow(depth);
    long nodes = count(tree);
    drop(tree);
    return nodes;
}

int main(int argc, char **argv) {
    int deepest = argc > 1 ? atoi(argv[1]) : 0;
    if (deepest < 6) deepest = 6;
    printf("stretch tree of depth %d\t check: %ld\n", deepest + 1, count_new(deepest + 1));
    Node *kept = grow(deepest);
    for (int depth = 4; depth <= deepest; depth += 2) {
        long trees = 1L << (deepest - depth + 4), nodes = 0;
        for (long i = 0; i < trees; i++) nodes += count_new(depth);
        printf("%ld\t trees of depth %d\t check: %ld\n", trees, depth, nodes);
    }
    printf("long lived tree of depth %d\t check: %ld\n", deepest, count(kept));
    drop(kept);
}
