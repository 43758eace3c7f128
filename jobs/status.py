"""spark-submit jobs/status.py takes the arguments of `neardup status`."""

from neardup.cli import main

if __name__ == "__main__":
    main("status")
