"""Real ArduCopter firmware, which GUSTLINE_ARDUCOPTER names."""

import os

import pytest

from benchmarks import firmware
from benchmarks.firmware_flights import X500
from gustline.firmware.sortie import Sortie
from gustline.link.findings import NotReady
from gustline.sim import Flight, Scenario

pytestmark = pytest.mark.skipif(
    not os.environ.get("GUSTLINE_ARDUCOPTER"),
    reason="GUSTLINE_ARDUCOPTER does not name ArduCopter's SITL program",
)


def test_one_command_takes_off_flies_lands_and_reports(gustline, tmp_path):
    words = ("--sim", "ardupilot", "--vehicle", "x500", "--scenario", "gusty", "--out", tmp_path)
    code, output, _ = gustline("fly", "knot", *words)
    assert code == 0 and "landed and disarmed" in output
    assert Flight.load(tmp_path / "flight.parquet").estimate_rmse < 0.2
    assert (tmp_path / "report.html").exists() and (tmp_path / "autopilot.bin").exists()


def test_its_factory_settings_are_refused_with_their_cures():
    factory = {"GUID_OPTIONS": 0, "GUID_TIMEOUT": 3, "FS_GCS_ENABLE": 0, "FS_GCS_TIMEOUT": 5}
    with pytest.raises(NotReady) as refusal:
        Sortie("ardupilot", X500, Scenario(), parameters=factory)
    cures = " ".join(finding.cure for finding in refusal.value.findings if finding.refuses)
    assert all(f"Set {name} to" in cures for name in factory)


def test_every_failure_ends_in_the_air_and_held():
    assert not firmware.failures(seeds=1).misses
