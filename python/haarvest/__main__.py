"""`python -m haarvest` runs the command."""

from haarvest._cli import main

if __name__ == "__main__":
    main()
