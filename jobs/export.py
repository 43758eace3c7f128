"""spark-submit jobs/export.py takes the arguments of `neardup export`."""

from neardup.cli import main

if __name__ == "__main__":
    main("export")
