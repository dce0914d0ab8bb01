"""Serves an unmodified MLflow on a free port of 127.0.0.1, and prints that port once its tables exist.

The database's URL is in DATABASE_URL.
"""

import os
import tempfile


def main() -> None:
    store = "postgresql+psycopg2://" + os.environ["DATABASE_URL"].partition("://")[2]
    artifacts = tempfile.gettempdir()  # MLflow wants a folder, and the registry writes nothing to it.
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    # `mlflow server` hands its settings to its workers in the same way. They are read on import.
    os.environ["_MLFLOW_SERVER_FILE_STORE"] = store
    os.environ["_MLFLOW_SERVER_REGISTRY_STORE"] = store
    os.environ["_MLFLOW_SERVER_ARTIFACT_ROOT"] = artifacts

    import waitress
    from mlflow.server import app, handlers

    handlers.initialize_backend_stores(store, store, artifacts)
    server = waitress.create_server(app, host="127.0.0.1", port=0, threads=4)
    print(server.effective_port, flush=True)
    server.run()


if __name__ == "__main__":
    main()
