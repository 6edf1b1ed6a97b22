"""Model back ends, prompts and reading replies. Knows nothing of scores.

From a target to code::

    context = Context(file, spec)               # context.py: what a prompt may say of the target
    templates = Templates(root, settings.prompts)            # templates.py, prompts/*.txt
    prompt = candidate_prompt(templates, context, number)    # or templates.render(name, ...)

    with closing(backend):                                   # backend.py has the protocol
        requester = Requester(root, backend, options)        # requester.py
        [reply] = requester.ask([Question(prompt, label)])   # None once the budget is spent

    code = read_candidate(reply, context)       # candidates.py; raises Unusable with the reason
    suite = read_tests(reply, context)          # suites.py; suite.render(some_tests) is a file

The requester saves each reply under its model, prompt and label, so the same question is never
paid for twice. Another label gives another sample.

``server.py`` and ``embedded.py`` are the built-in back ends. Tests
have a real server in ``tests/generation/loopback.py``.
"""
