"""What is loaded into every Python process that tests run in, their subprocesses included.

It puts the overlay in place (``imports``), reports what the tests depend on (``reads``) and the
functions that they run (``tracing``), and keeps them to what is theirs (``writes``, ``network``,
``databases`` and ``spawns``). Start reading at ``monitor``.

Tests patch ``open``, ``os`` and the clock, so this package calls the system only through
``unpatched``. It imports almost nothing, since each subprocess pays for that.
"""
