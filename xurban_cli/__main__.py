"""`python -m xurban_cli`, where the script is not on the PATH."""

from . import main

if __name__ == "__main__":
    raise SystemExit(main())
