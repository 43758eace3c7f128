"""spark-submit jobs/dedup.py takes the arguments of `neardup dedup`."""

from neardup.cli import main

if __name__ == "__main__":
    main("dedup")
