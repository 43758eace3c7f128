"""spark-submit jobs/sign.py takes the arguments of `neardup sign`."""

from neardup.cli import main

if __name__ == "__main__":
    main("sign")
