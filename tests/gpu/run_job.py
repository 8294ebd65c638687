"""`python3 run_job.py NAME` runs one job of the folder `jobs`. Without NAME it lists them."""

import sys

from jobs import JOBS

if __name__ == "__main__":
    if len(sys.argv) > 1:
        JOBS[sys.argv[1]]()
    else:
        print(*JOBS)
