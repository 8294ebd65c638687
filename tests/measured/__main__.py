"""python -m measured IN OUT: makes the calls of the table IN, and writes their outcomes to the table OUT."""

import argparse
from pathlib import Path

from measured import rows
from measured.machine import Machine, QueriesWithoutGpu

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--forced", action="store_true", help="make simulated libraries give the outcomes in IN")
parser.add_argument("--without-gpu", action="store_true", help="only check queries, on a real cuBLASLt 11 or 12")
parser.add_argument("source", type=Path, metavar="IN")
parser.add_argument("target", type=Path, metavar="OUT")
options = parser.parse_args()

machine = QueriesWithoutGpu() if options.without_gpu else Machine()
table = rows.read(options.source)
rows.write(options.target, ((row, machine.make(row, outcome if options.forced else None)) for row, outcome in table))
