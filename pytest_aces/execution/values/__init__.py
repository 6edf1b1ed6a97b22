"""What the target is called with, and what each candidate makes of it.

A wrong test still supplies a good input. These modules use only the standard library, since
workers load them beside the candidate. They exchange three kinds of JSON data:

- An *input* is a string that encodes one call's arguments. Equal strings are the same input.
- A *value* is ``{"key": str, "text": str, "raised": bool}``, or None when it is not known.
- A *record* is ``{"input": str, "replayable": bool, "text": str, "value": value}``.

The steps, and the process that each belongs in:

1. In a run whose outcomes are discarded, because observing a value can change one:
   ``record.Recorder().wrap(vars(module), qualname)`` as soon as the target's module has been
   executed, and ``take()`` after each test for its records.
2. In the main process: ``inputs = calls.to_replay(records_by_column, limit)``, and then
   ``inputs += probes.vary(inputs, seed, limit)``.
3. In a contained worker for each candidate: ``replay.replay(module, qualname, inputs, seconds)``
   gives one value for each input. Only this step unpickles. Where it is not allowed, or a record
   is not replayable, do step 1 on every candidate instead.
4. In the main process: ``calls.gather(qualname, inputs_by_column, values_by_row)``, where each
   row's values are ``dict(zip(inputs, values))`` or ``{r["input"]: r["value"] for r in records}``.
"""
