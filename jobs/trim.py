"""spark-submit jobs/trim.py takes the arguments of `neardup trim`."""

from neardup.cli import main

if __name__ == "__main__":
    main("trim")
