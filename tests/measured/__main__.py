"""python -m measured [--forced] IN OUT: makes the calls of the table IN, and writes their outcomes to the table OUT."""

import argparse
from pathlib import Path

from measured import rows
from measured.machine import Machine

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--forced", action="store_true", help="make simulated libraries give the outcomes in IN")
parser.add_argument("source", type=Path, metavar="IN")
parser.add_argument("target", type=Path, metavar="OUT")
options = parser.parse_args()

machine = Machine()
table = rows.read(options.source)
rows.write(options.target, ((row, machine.make(row, outcome if options.forced else None)) for row, outcome in table))
