"""Classical controllers to compare against, in simulation. They have none of the MPC's guards."""

from gustline.baselines.geometric import Geometric
from gustline.baselines.indi import Indi

__all__ = ["Geometric", "Indi"]
