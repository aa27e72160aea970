"""How a cleanup publishes the runs of a trainer that describes them as data."""
