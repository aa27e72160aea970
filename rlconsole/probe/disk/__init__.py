"""What takes room, whether anything needs it, and removing it."""
