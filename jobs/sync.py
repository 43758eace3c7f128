"""spark-submit jobs/sync.py takes the arguments of `neardup sync`."""

from neardup.cli import main

if __name__ == "__main__":
    main("sync")
