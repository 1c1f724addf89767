"""Where and how compiles run: jobs, worker processes, their limits, and reuse."""
