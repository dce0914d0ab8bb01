#!/usr/bin/env python3
"""Serves a DB-API module to `query-integrity --external`, on an empty database in memory.

Usage: dbapi.py MODULE, such as turso, duckdb or sqlite3.
"""

import importlib
import json
import math
import sys


def to_json(value):
    if isinstance(value, (bytes, bytearray, memoryview)):
        return {"blob": bytes(value).hex()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"real": str(value)}
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return str(value)
    return value if value is None or isinstance(value, (int, float, str)) else str(value)


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    connection = importlib.import_module(sys.argv[1]).connect(":memory:")
    if hasattr(connection, "isolation_level"):
        # The checks begin and end their own transactions.
        connection.isolation_level = None
    cursor = connection.cursor()
    for line in sys.stdin:
        try:
            cursor.execute(json.loads(line)["sql"])
            rows = cursor.fetchall() if cursor.description else []
            reply = {"result": [[to_json(value) for value in row] for row in rows]}
        # A Rust engine's panic is no `Exception`. It ends this program, and is reported as a crash.
        except Exception as error:  # noqa: BLE001 (each driver has errors of its own)
            reply = {"err": str(error)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
