"""What serves coding agents.

``tools`` and ``calls`` speak the protocol of ``aces mcp``, and each of the ``operations`` runs in a
child. The stop hook shares ``runs``, ``worktrees`` and ``wording``.
"""
