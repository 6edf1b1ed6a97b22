"""Each thing that a user can ask for, as its steps in a row. Every front door calls these."""
