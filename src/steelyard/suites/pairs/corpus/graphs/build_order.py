def build_order(rules):
    needed_by, waiting = {}, {}
    for rule in rules:
        if len(rule) != 2:
            raise ValueError("not a rule")
        first, then = rule
        needed_by.setdefault(first, []).append(then)
        waiting[first] = waiting.get(first, 0)
        waiting[then] = waiting.get(then, 0) + 1
    order = [name for name, count in waiting.items() if count == 0]
    for name in order:
        for later in needed_by.get(name, []):
            waiting[later] -= 1
            if waiting[later] == 0:
                order.append(later)
    if len(order) < len(waiting):
        raise ValueError("the rules form a cycle")
    return order
