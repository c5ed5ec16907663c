def logline(level, message):
    name = ["DEBUG", "INFO", "WARN", "ERROR"][min(max(level, 0), 3)]
    return f"{name}: {message}"
