def hops(edges, start, goal):
    distances = {start: 0}
    queue = [start]
    # The queue grows while it is read.
    for node in queue:
        for edge in edges:
            if len(edge) != 2:
                raise ValueError("not an edge")
            tail, head = edge
            if tail == node and head not in distances:
                distances[head] = distances[node] + 1
                queue.append(head)
    return distances.get(goal, -1)
