"""A recording with so many samples that the report thins them."""
import json
import subprocess

import pytest
from harness import BUILD, dwell


@pytest.mark.slow
def test_thinning_keeps_the_totals_is_declared_and_yields_to_a_filter(folder):
    subprocess.run([BUILD / "make_recording", folder / "dwell.data", "2000000", "10"], check=True)
    thinned, whole = (json.loads(dwell("report", "--json", "-n", 100, *options, cwd=folder).stdout)
                      for options in ((), ("--time", "0,999")))
    assert "lower rate" in " ".join(thinned["notes"]) and not whole["notes"]
    for key in ("running_ns", "runnable_ns", "blocked_ns"):
        assert [each[key] for each in thinned["threads"]] == [each[key] for each in whole["threads"]]
