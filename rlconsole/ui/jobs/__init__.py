"""Changing jobs, and running a program beside one."""
