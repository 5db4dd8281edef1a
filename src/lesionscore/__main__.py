"""`python -m lesionscore`, for where the folder of scripts is not on the path."""

from lesionscore.cli.main import main

if __name__ == "__main__":
    main()
