"""spark-submit jobs/report.py takes the arguments of `neardup report`."""

from neardup.cli import main

if __name__ == "__main__":
    main("report")
