def components(size, links):
    if size < 0 or size > 1000:
        raise ValueError("size out of range")
    parent = list(range(size))

    def root(node):
        while parent[node] != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    count = size
    for link in links:
        if len(link) != 2 or min(link) < 0 or max(link) >= size:
            raise ValueError("not a link")
        a, b = map(root, link)
        if a != b:
            parent[a] = b
            count -= 1
    return count
