"""Type-aware mutation of arguments, as JSON holds them."""
