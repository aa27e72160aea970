"""What each release promised, recorded by that release and checked against today's code."""
