"""Run jobs in worker processes, and watch them from outside.

``local`` and ``cluster`` share jobs out. A ``slot`` runs one at a time in a ``process``, reads
its ``transcript``, and keeps a private ``copy`` of the project for the jobs that need one.
"""
