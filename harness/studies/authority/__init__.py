"""Does a model that yields to a correction still hold the right answer? See docs/authority.md."""
