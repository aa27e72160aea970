"""Reading a trainer that rlconsole does not know."""
