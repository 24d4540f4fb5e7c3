"""The tuned rival: the `geometric` baseline, with gains of its own for each case.

Its gains are searched for the least error × wobble^¼. That objective pays for half the error with
sixteen times the wobble, so on a good position the gains come out close to instability.
"""

from gustline.baselines import Geometric


def fly(case, gains, **options):
    """Fly a case of `benchmarks.cases`."""
    pilot = Geometric(
        case.vehicle, case.trajectory, delay=case.delay, actuation=case.actuation, gains=gains
    )
    return case.fly(pilot, **options)
