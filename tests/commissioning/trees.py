"""Trees as the kernel lays them out under /sys and /proc."""


def put(root, folder, **files):
    (place := root / folder).mkdir(parents=True, exist_ok=True)
    for name, value in files.items():
        (place / name).write_text(f"{value}\n")
    return place


def block(root, path, number, over=(), uuid=None):
    """A disk such as `sda`, a partition such as `sda/sda1`, or a layer `over` others."""
    place = put(root, f"sys/devices/block/{path}", **({"partition": 1} if "/" in path else {}))
    for folder, name in (("sys/dev/block", number), ("sys/class/block", place.name)):
        (put(root, folder) / name).symlink_to(place)
    for lower in over:
        (put(place, "slaves") / lower.name).symlink_to(lower)
    if uuid:
        put(place, "dm", uuid=uuid)
    return place


def mount(root, at, number, kind="ext4", source="/dev/root"):
    point = str(at).replace(" ", r"\040")
    with (put(root, "proc/self") / "mountinfo").open("a") as table:
        table.write(f"30 1 {number} / {point} rw,relatime shared:1 - {kind} {source} rw\n")
