"""The script that a worker process starts with. Its argument is the worker's folder."""

import json
import os
import sys

if __name__ == "__main__":
    # The user's path comes later: a module of theirs may be named like one that we import.
    sys.path[0] = os.path.dirname(os.path.dirname(os.path.dirname(sys.path[0])))
    with open(os.path.join(sys.argv[1], "setup.json"), "rb") as file:
        setup = json.load(file)

    from pytest_aces.execution.worker.main import Worker

    Worker(sys.argv[1], setup).main()
