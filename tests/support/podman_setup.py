"""A podman with settings and storage of its own."""

# These also work inside another container, which has no systemd and may not raise its limits.
SETTINGS = """
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
netns = "none"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "runc"
tmp_dir = "{folder}/tmp"
"""
STORAGE = (
    '[storage]\ndriver = "{driver}"\ngraphroot = "{folder}/images"\nrunroot = "{folder}/run"\n'
)


def podman_settings(folder, driver="vfs"):
    """Writes them into `folder`, and returns the variables that lead podman there."""
    env = {}
    for variable, text in (("CONTAINERS_CONF", SETTINGS), ("CONTAINERS_STORAGE_CONF", STORAGE)):
        env[variable] = str(folder / variable)
        (folder / variable).write_text(text.format(folder=folder, driver=driver))
    return env
