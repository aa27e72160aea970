"""Other people's runs, older runs, what they cost, and their ports."""
