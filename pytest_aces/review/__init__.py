"""Ask the user what statistics cannot settle, and act on the answers.

These are for editors too. None of them runs the user's code, and each takes what
``storage.results`` saved. What the user can mend is raised as ``AcesError``.

``answers.editing_answers(root, target_id)``
    Accept or reject a ``JudgedTest``. The answer is kept in the target's pool.
``rescoring.rescore(root, result)``
    Score the saved matrix again with today's answers, then save and return the new result.
    This imports numpy.
``correction.correction(text, test)``
    The smallest edit to the text of a test file that makes a suspicious test expect what the
    best-supported candidates return, or None. The text may have unsaved changes.
"""
