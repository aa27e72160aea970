"""The cleanup as a process on the cluster, and the console's side of it."""
