"""Where rows come from: pools, other versions of the project, and deliberately wrong code."""
