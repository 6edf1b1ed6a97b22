"""The script that a worker process starts with. Its arguments are its folder and its role."""

import os
import sys

if __name__ == "__main__":
    sys.path[0] = os.path.dirname(os.path.dirname(os.path.dirname(sys.path[0])))
    from pytest_aces.execution.monitor.own_imports import OwnImports

    del sys.path[0]
    folder, role = sys.argv[1:]
    if role == "launcher":
        with OwnImports():
            from pytest_aces.execution.worker import keeper
        keeper.launch_jobs(folder)

    # First, so that what pytest needs stays loaded, as it does in the user's own run.
    import pytest  # noqa: F401

    with OwnImports():
        from pytest_aces.execution.worker.main import Worker

        worker = Worker(folder, is_warm=role == "warm")
    worker.main()
