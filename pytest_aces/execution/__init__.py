"""Overlays and tests in; cells and observations out. Knows nothing of why a row exists.

``engine.Engine.run`` is the one door: it takes a ``job`` and returns a ``report``, from the
``cache`` where it can. ``batches`` makes a matrix of many jobs, ``survey`` and ``anchors`` find
the tests that matter to a target, and ``recording`` learns the values of its calls.

Behind the door, ``supervisor`` starts and watches processes, ``worker`` is the pytest plugin that
runs in them, and ``monitor`` is what they and their subprocesses load first.
"""
