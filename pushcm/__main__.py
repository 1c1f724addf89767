"""`python -m pushcm`."""

from pushcm.cli import main

if __name__ == "__main__":
    main()
