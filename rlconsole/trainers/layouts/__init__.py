"""What every trainer's layout builds on: the interface, the default, and formats that several trainers share."""
