"""Circle the place where the pilot hands over, by set-points that are made in flight.

python orbit.py ADDRESS VEHICLE
"""

import math
import sys

import numpy as np

from gustline import Setpoint, Vehicle
from gustline.link.mavlink import connect

RADIUS, RATE = 1.5, 1.0  # m and rad/s

address, vehicle = sys.argv[1:]
with connect(address, Vehicle.load(vehicle), out="out/orbit") as link:
    link.offer()
    print("In a hover, switch to GUIDED or Offboard.")
    link.wait(until=lambda: link.engaged)

    centre, began = link.state.position - (RADIUS, 0, 0), link.time
    while link.engaged and (angle := RATE * (link.time - began)) < math.tau:
        outward = RADIUS * np.array([math.cos(angle), math.sin(angle), 0])
        link.set_reference(
            Setpoint(
                position=centre + outward,
                velocity=np.cross((0, 0, RATE), outward),
                acceleration=-(RATE**2) * outward,
            )
        )
        link.wait(0.05)

    link.stop()
    link.wait(10, until=lambda: link.finished or not link.engaged)
print(link.ending or "Flew the whole circle, and handed back.")
