"""spark-submit jobs/update.py takes the arguments of `neardup update`."""

from neardup.cli import main

if __name__ == "__main__":
    main("update")
