#!/usr/bin/env python3
"""Serves Apache DataFusion to `query-integrity --external … --dialect postgres`."""

import json
import sys

from datafusion import SessionConfig, SessionContext
from dbapi import to_json


def main() -> None:
    context = SessionContext(SessionConfig().with_target_partitions(1))
    for line in sys.stdin:
        try:
            batches = context.sql(json.loads(line)["sql"]).collect()
            rows = (row for batch in batches for row in zip(*(column.to_pylist() for column in batch.columns)))
            reply = {"result": [[to_json(value) for value in row] for row in rows]}
        except Exception as error:  # noqa: BLE001 (it raises plain exceptions)
            reply = {"err": str(error)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
