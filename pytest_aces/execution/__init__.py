"""Turn a pool into a matrix. Knows nothing of scores.

``executor`` is the way in. It asks ``anchors`` which of the user's tests reach a target, and has
``rows`` run each candidate, through ``cache``, on ``workers`` or on a ``cluster``. A ``slot``
supervises one ``process`` at a time, and the ``worker`` package is what runs in that process.
"""
