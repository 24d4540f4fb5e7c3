"""Other solvers of a `gustline.ocp.Problem`, each with the arrays and methods of a `Solver`."""
