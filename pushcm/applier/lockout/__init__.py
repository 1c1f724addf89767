"""The host's side of the lock-out guard. `pushcm.fleet.rollout.lockout` is the controller's.

Before the first change that `access` says could lock the controller out, `guard` leaves a
`watchdog` process behind. Each new login brings it a `proof`, which buys more time. A proof from a
login that began after the run ended dismisses it. If its time runs out, it undoes those changes.
"""
