"""What every front door can ask for: judge a project, apply a candidate, run a command."""
