"""spark-submit jobs/explain.py takes the arguments of `neardup explain`."""

from neardup.cli import main

if __name__ == "__main__":
    main("explain")
