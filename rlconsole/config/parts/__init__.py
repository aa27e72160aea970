"""The parts of `config.yaml`."""
