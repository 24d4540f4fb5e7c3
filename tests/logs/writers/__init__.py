"""Writers of a `FlightLog` as each autopilot stores it, in its own frames, units and rates.

They share no code with the readers. Rates are in Hz; signals are sampled, commands held.
"""
