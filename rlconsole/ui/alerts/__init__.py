"""What someone on call does with alerts."""
