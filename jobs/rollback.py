"""spark-submit jobs/rollback.py takes the arguments of `neardup rollback`."""

from neardup.cli import main

if __name__ == "__main__":
    main("rollback")
