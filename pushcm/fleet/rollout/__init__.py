"""Changing hosts: plans, waves, the guards around an apply, and undoing or recalling one."""
