"""Real flights, against their published values."""

from functools import cache

import numpy as np
import pytest

from benchmarks import identification_logs
from benchmarks.identification_logs import CASES, Case, disagreements, misses

run = cache(identification_logs.run)
BY_PATTERN = {case.pattern: case for case in CASES}


@pytest.mark.parametrize(
    "case", [case for case in CASES if case.targets or case.says], ids=lambda case: case.pattern
)
def test_a_log_meets_its_reference(shared, case):
    assert misses(case, run(case, shared / "logs")) == []


def test_a_hover_and_a_brisk_flight_of_one_vehicle_agree(shared):
    brisk, hover = (
        run(BY_PATTERN[f"crazyflie-brushless/eckart{n}"], shared / "logs") for n in ("27", "00")
    )
    assert "thrust_coefficient" in brisk.parameters.keys() & hover.parameters.keys()
    assert disagreements(brisk, hover) == []


def test_intervals_hold_a_bench_inertia_and_the_still_air_indoors(shared):
    found = run(BY_PATTERN["cinerat/LOG00281.BFL"], shared / "logs").parameters
    for name, bench in zip(("xx", "yy", "zz"), (7.21e-4, 7.76e-4, 8.86e-4), strict=True):
        assert found[f"inertia_{name}"].low < bench < found[f"inertia_{name}"].high
    for pattern in ("cinerat/LOG00281.BFL", "idsia/*.parquet", "crazyflie-brushless/eckart27"):
        found = run(BY_PATTERN[pattern], shared / "logs").parameters
        assert all(found[name].low < 0 < found[name].high for name in ("wind_x", "wind_y"))


def test_pooled_flights_indoors_have_no_wind_of_their_own(shared):
    found = run(Case("cinerat/*.BFL"), shared / "logs").parameters
    winds = [estimate for name, estimate in found.items() if name.startswith("wind")]
    assert len(winds) == 4 and all(wind.low < 0 < wind.high for wind in winds)


def test_the_thrust_curve_ends_in_the_interval_of_the_full_thrust(shared):
    found = run(BY_PATTERN["cinerat/LOG00281.BFL"], shared / "logs")
    curve, full = found.thrust_curve, found.parameters["max_thrust"]
    assert (curve.low[-1], curve.high[-1]) == pytest.approx((full.low, full.high), rel=1e-3)


def test_the_advice_names_an_estimate_that_px4_marked_invalid(shared):
    reason = run(BY_PATTERN["px4/*.ulg"], shared / "logs").undetermined["wind_x"]
    assert "marked it invalid (xy_valid, v_xy_valid)" in reason
    assert reason.endswith("Fly with GPS, optical flow or motion capture.")


def test_the_printed_values_are_the_written_ones(shared):
    result = run(BY_PATTERN["cinerat/LOG00281.BFL"], shared / "logs")
    motor, inertia = result.vehicle.motor, result.vehicle.inertia_matrix
    names = ("thrust_coefficient", "torque_coefficient", "rotor_inertia", "max_speed")
    written = {name: getattr(motor, name) for name in (*names, "time_constant", "delay")}
    written |= {"max_thrust": motor.full_thrust, "torque_per_thrust": motor.yaw_arm}
    for i, j in zip(*np.triu_indices(3), strict=True):
        written[f"inertia_{'xyz'[i]}{'xyz'[j]}"] = inertia[i, j]
    printed = {name: result.parameters[name].value for name in written}
    assert written == pytest.approx(printed, rel=1e-5, abs=0)
