"""Reads a default report as a user does."""


def first_lines(recording, *options):
    return "\n".join(recording.read("report", *options).splitlines()[:5])


def first_lines_despite_load(recording):
    """A fast disk's waits vanish beside the queueing on a busy machine. If that leads the verdict, leaves it out."""
    is_starved = recording.report()["verdict"]["findings"][0]["state"] == "runnable"
    return first_lines(recording, *(("--state", "running,blocked") if is_starved else ()))


def names_in(path):
    """With and without their files."""
    return {*path, *(name.split(" (")[0] for name in path)}


def idle_share(report, *functions):
    """Of the time in waits whose paths have all these functions, the share that is listed as idle.

    Once work has come, a thread queues for a CPU or the GIL on the same path. That is never idle, and is left out.
    """
    weights = {True: 0, False: 0}
    for wait in report["waits"]:
        if wait["kind"] not in ("CPU queue", "GIL"):
            weights[wait["idle"]] += sum(path["weight"] for path in wait["paths"]
                                         if set(functions) <= names_in(path["path"]))
    assert sum(weights.values()), f"no wait in {functions}"
    return weights[True] / sum(weights.values())
