"""Given two overlays, find a test that tells them apart.

A *sketch* is a test without its checks. ``sources`` makes many for a function: from the project's
tests (``sketches``), by varying those (``variations``), and by calling it (``direct_calls``).
``bench`` runs them on each overlay, where ``watching`` notes all that a test could assert
(``looks``). ``contrasts`` finds where that differs, ``shrinking`` and ``writer`` make short tests
of it, and ``search`` verifies those. ``wording`` says what they show.

``recording`` serves pools, whose many candidates are compared on the calls of one function.
"""
