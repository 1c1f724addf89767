"""How resource types see and change files.

`view.Files` is the interface, and does the reading. `disk.DiskFiles` is the only code that changes
a file. `planned.PlannedFiles` takes the same calls and only remembers them, so that later steps of
a plan see what earlier ones would have done.
"""
