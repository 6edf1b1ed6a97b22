"""Find the untrusted tests that check nothing, or whose outcome changes from run to run."""
