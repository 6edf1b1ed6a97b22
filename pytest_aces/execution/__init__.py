"""Overlays and tests in; cells and observations out. Knows nothing of why a row exists.

``engine.Engine`` has the questions. Each takes a ``selection`` and returns a ``report``, from the
``cache`` where it can. ``batches`` makes a matrix of many overlays, and ``survey`` and ``anchors``
find the tests that matter to a target.

The rest is private. A ``job`` is one question to a worker, and ``placement`` finds what it needs.
``supervisor`` starts and watches processes, ``worker`` is the pytest plugin that runs in them, and
``monitor`` is what they and their subprocesses load first.
"""
