"""How the user's files are read, checked and written, whatever they configure."""
