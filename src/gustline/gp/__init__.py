"""Gaussian processes of one variable, exact and recursive. They know nothing of rotors."""

from gustline.gp.curve import Curve
from gustline.gp.exact import ExactGP
from gustline.gp.inducing import inducing_points
from gustline.gp.kernel import Kernel, mean_expression
from gustline.gp.recursive import RecursiveGP

__all__ = ["Curve", "ExactGP", "Kernel", "RecursiveGP", "inducing_points", "mean_expression"]
