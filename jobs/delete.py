"""spark-submit jobs/delete.py takes the arguments of `neardup delete`."""

from neardup.cli import main

if __name__ == "__main__":
    main("delete")
