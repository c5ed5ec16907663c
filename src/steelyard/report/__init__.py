"""One report model, and the forms that it is rendered in."""
