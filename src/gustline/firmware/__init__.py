"""Real autopilot firmware flying the built-in plant in lockstep, with Gustline on its link."""
