"""One module for each ``aces`` command, with ``add_arguments(parser)`` and ``run(args)``."""
