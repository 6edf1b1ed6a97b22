"""What runs beside the user's code. It imports little, and sends back plain data.

A worker has a folder of its own::

    setup.json, job.json     what to do
    boot/                    on PYTHONPATH, so that subprocesses get the candidate too
    out/events               one JSON list a line, which survives a crash
    out/signals              one word a line, from any process that the tests start
    out/log                  its standard error
    tmp/                     its temporary folder
"""
