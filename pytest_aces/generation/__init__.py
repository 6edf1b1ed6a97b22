"""Model back ends, prompts and reading replies. Knows nothing of scores.

From flags to pool files::

    options = choose_model(args, settings)      # options.py, with add_model_arguments(parser)
    context = Context(pool, spec)               # context.py: what a prompt may say of the target
    templates = Templates(root, settings.prompts)            # templates.py, prompts/*.txt
    prompt = candidate_prompt(templates, context, number)    # or templates.render(name, ...)

    with closing(open_backend(options)) as backend:          # backend.py has the protocol
        requester = Requester(root, backend, options)        # requester.py
        [reply] = requester.ask([Question(prompt, label)])   # None once the budget is spent

    code = read_candidate(reply, context)       # candidates.py; raises Unusable with the reason
    suite = read_tests(reply, context)          # suites.py; suite.render(some_tests) is a file
    add_candidate(pool, code, note)             # files.py, with add_tests; never overwrites

The requester saves each reply under its model, prompt and label, so the same question is never
paid for twice. Another label gives another sample.

``server.py`` and ``embedded.py`` are the built-in back ends. ``fill.py`` and ``targets.py`` are
the rest of ``aces generate``. Tests have a real server in ``tests/generation/loopback.py``.
"""
