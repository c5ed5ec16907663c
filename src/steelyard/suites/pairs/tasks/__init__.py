"""A model writes each task in two languages, and its programs are built and tested."""
