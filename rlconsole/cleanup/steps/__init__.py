"""The steps that stage, publish and verify a run."""
