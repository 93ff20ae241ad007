"""A stimulus script's frame loop, as in PsychoPy. It runs on Python 3.8 and needs only pyzmq.

Copy `streams/client.py` next to this file, start `rtdecode serve --model MODEL`, and run it.
`Window` and `Mouse` stand in for PsychoPy's, so that it needs neither a display nor a player.
"""

import argparse
import random
import time

from client import Client

FRAME_SECONDS = 1 / 60


class Window:
    def flip(self):
        """Waits for the next frame, and returns its time."""
        time.sleep(FRAME_SECONDS - time.perf_counter() % FRAME_SECONDS)
        return time.perf_counter()


class Mouse:
    def __init__(self, mean_seconds):
        self.chance = FRAME_SECONDS / mean_seconds

    def was_clicked(self):
        return random.random() < self.chance


def caption(state):
    if state is None or state["category"] is None:
        return "Waiting"
    if state["status"] == "stale":
        return "No news from the decoder"
    doubt = " (without fresh scans)" if state["degraded"] else ""
    return f"Step {state['step']}: {state['category']}, {state['confidence']:.0%}{doubt}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="tcp://127.0.0.1:5570")
    parser.add_argument("--key", help="a client key, if the service uses keys")
    parser.add_argument("--clicks", type=int, default=12)
    parser.add_argument("--pace", type=float, default=2.0, help="mean seconds between clicks")
    options = parser.parse_args()

    window, mouse, clicks, shown = Window(), Mouse(options.pace), 0, None
    # Every time must be on one clock. With PsychoPy's, pass clock=core.getTime.
    with Client(options.address, key=options.key, name="frame loop") as client:
        client.run_start("p01", "frame-loop")
        # In the scanner, wait here for the first trigger, and call client.trigger().
        client.episode_start()
        while clicks < options.clicks:
            frame_time = window.flip()
            if mouse.was_clicked():
                client.click(frame_time)  # returns at once, even if the service is down
                clicks += 1
            if caption(client.state) != shown:
                shown = caption(client.state)
                print(shown, flush=True)
        client.episode_end(window.flip())
        client.run_end()
        if client.flush(timeout=10):
            print("The decoder ended at:", client.state["state"] if client.state else "no model")


if __name__ == "__main__":
    main()
