"""spark-submit jobs/plan.py takes the arguments of `neardup plan`."""

from neardup.cli import main

if __name__ == "__main__":
    main("plan")
