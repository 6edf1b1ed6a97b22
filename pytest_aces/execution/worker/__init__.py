"""The process that runs a job's tests. It sends back plain data. Start reading at ``main``.

A worker has a folder of its own::

    setup, job       what to do, pickled
    boot/            on PYTHONPATH, so that subprocesses get the monitor too
    out/events       the monitor's account, which survives a crash
    out/bound        the ports and sockets of the servers that the job has started
    out/database-*   how to drop each test database, should the job be killed
    out/log          its standard error
    tmp/             its temporary folder
    copy/            a private copy of the project, for the jobs that need one
"""
