"""What a person should look at, read from results and from the text of tests."""
