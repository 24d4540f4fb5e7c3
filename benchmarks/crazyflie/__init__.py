"""A simulated Crazyflie at the far end of the radio, and the flights on it."""
