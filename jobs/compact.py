"""spark-submit jobs/compact.py takes the arguments of `neardup compact`."""

from neardup.cli import main

if __name__ == "__main__":
    main("compact")
