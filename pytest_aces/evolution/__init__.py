"""BACE: candidates and tests evolve in turn, each as a noisy sensor of the other.

After "BACE: LLM-based Code Generation through Bayesian Anchored Co-Evolution of Code and Test
Populations". The algorithm touches no file and starts no process:

- ``loop`` runs the generations of a ``run``, as ``parameters`` say.
- ``population`` is a generation's matrix, and updates the beliefs.
- ``selection`` says who survives, who becomes a parent and who wins.
- ``operators`` and ``divergence`` decide what to ask for.

The loop is handed what ``protocols`` describes. In a ``session`` on a real project those are
``writer`` (with ``prompting``) and ``runner``. ``checkpoint`` keeps a run that is under way.
``survivors`` starts one from a pool, and puts a finished one there.
"""
