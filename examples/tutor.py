"""A tutor for the memory game, which notices when the learner has left the math cards.

Start `rtdecode serve --model MODEL`, then `python examples/tutor.py`, then the task or a replay.
"""

import argparse

from rtdecode import Client

VERBAL_CARDS = 3


class MathWatch:
    """Gives one hint each time the learner turns several verbal cards with no math card between."""

    def __init__(self):
        self.game = None
        self.streak = 0

    def hint(self, run_number, step):
        game = (run_number, step["episode"])
        if game != self.game or step["category"].startswith("math"):
            self.game, self.streak = game, 0
        if not step["category"].startswith("verbal"):
            return None
        self.streak += 1
        if self.streak != VERBAL_CARDS:
            return None
        return f"No math card in the last {VERBAL_CARDS}. If any are left, try one."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="tcp://127.0.0.1:5570")
    parser.add_argument("--key", help="a client key, if the service uses keys")
    parser.add_argument("--once", action="store_true", help="stop when a run has ended")
    options = parser.parse_args()

    watch = MathWatch()
    with Client(options.address, key=options.key, name="tutor") as client:
        while output := client.receive():
            # `live` labels are the first that rest on a step's scans. `client.state` is sooner
            # and less sure, and `smoothed` labels are later and final.
            if output["type"] == "steps" and output["stage"] == "live":
                for step in output["steps"]:
                    if hint := watch.hint(output["run_number"], step):
                        print(f"Step {step['index']}: {hint}", flush=True)
            elif output["type"] == "session":
                print(f"Run {output['run']!r}: {output['phase']}", flush=True)
                if options.once and output["phase"] == "ended":
                    break


if __name__ == "__main__":
    main()
