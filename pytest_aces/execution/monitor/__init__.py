"""What is loaded into every Python process that tests run in, their subprocesses included.

It puts the overlay in place (``imports``), and reports what the tests depend on (``reads``),
what they are refused (``effects``), the programs that they start (``spawns``) and the functions
that they run (``tracing``). Start reading at ``monitor``.

Tests patch ``open``, ``os`` and the clock, so this package calls the system only through
``unpatched``. It imports almost nothing, since each subprocess pays for that.
"""
