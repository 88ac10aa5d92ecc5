"""Everything that imports torch. Models import it when they first need it."""
