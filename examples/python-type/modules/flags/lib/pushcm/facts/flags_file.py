import os


def gather(facts):
    old_place = "/etc/flags.json"
    return {"flags_file": old_place if os.path.exists(old_place) else "/srv/flags.json"}
