"""What tells two overlays apart: the values that tests see, and a test that pins one."""
