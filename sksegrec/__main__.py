"""Run the command line as ``python -m sksegrec``."""

from sksegrec.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
