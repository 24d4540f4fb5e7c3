from collections import deque


class Playback:
    """A wire that gives a telemetry log's packets at their times, and hears nothing."""

    def __init__(self, log):
        self.packets, at = deque(), 0
        while at < len(log):
            end = at + 8 + 12 + log[at + 9]
            self.packets.append((1000 * int.from_bytes(log[at : at + 8]), log[at + 8 : end]))
            at = end
        self._now = self.packets[0][0]

    def now(self):
        return self._now

    def read(self, timeout):
        self._now += round(timeout * 1e9)
        if not self.packets or self.packets[0][0] > self._now:
            return b""
        self._now, packet = self.packets.popleft()
        return packet

    def write(self, packet):
        pass
