def setting(lines, key, fallback):
    values = [line[len(key) + 1 :] for line in lines if line.startswith(key + "=")]
    return values[-1] if values else fallback
