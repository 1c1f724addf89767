"""The ways in which different systems do what a resource type asks."""
