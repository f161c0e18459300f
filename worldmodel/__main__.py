"""Entry point of `python -m worldmodel`."""

from worldmodel.cli import main

main()
