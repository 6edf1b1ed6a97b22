"""A script that drops the test database which a killed job left. Its argument is the job's note."""

import importlib
import marshal
import sys

if __name__ == "__main__":
    del sys.path[0]
    with open(sys.argv[1], "rb") as note:
        driver, options, statement = marshal.load(note)
    connection = importlib.import_module(driver).connect(**{**options, "connect_timeout": 5})
    connection.autocommit = True
    connection.cursor().execute(statement)
    connection.close()
