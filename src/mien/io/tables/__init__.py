"""Tables as people and spreadsheets save them. Every CSV that users bring is read here.

Only the writers are named here, as the command line needs them before it knows whether it needs NumPy.
"""

from mien.io.tables.writing import csv_line, encode_csv, shown

__all__ = ["csv_line", "encode_csv", "shown"]
