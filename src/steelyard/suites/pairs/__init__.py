"""Language studies: paired programs, and code that models write in each language."""
