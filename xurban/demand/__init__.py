"""How many cells change, and when."""
