"""spark-submit jobs/match.py takes the arguments of `neardup match`."""

from neardup.cli import main

if __name__ == "__main__":
    main("match")
