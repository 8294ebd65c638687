"""Both sides of every limit in decoder/rules/cudnn."""

from rules.cudnn.boundaries import backend_calls, convolutions, operations, setters, sizes

BOUNDARIES = [row for part in (setters, operations, sizes, convolutions, backend_calls) for row in part.BOUNDARIES]
