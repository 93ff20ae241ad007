// What the page knows of the current run, gathered from the service's outputs.

const MAX_NOTICES = 100;

export class Run {
  session = null;
  states = [];
  steps = new Map(); // by index. Each has an onset, and then a label that is `committed` or not
  truth = new Map();
  scans = [];
  trials = [];
  alarms = new Map();
  notices = [];
  stateArrived = 0;

  get state() {
    return this.states.at(-1) ?? null;
  }

  get strategy() {
    return this.trials.at(-1) ?? null;
  }

  get running() {
    return this.session?.phase === "running";
  }

  /** Returns the run that `output` leaves us in: this one, or a new one. */
  take(output) {
    if (output.type === "session") return this.#takeSession(output);
    if (output.type === "state") this.#takeState(output);
    if (output.type === "steps") this.#takeSteps(output);
    if (output.type === "quality") this.scans.push(output);
    if (output.type === "strategy") this.trials.push(output);
    if (output.type === "notice") this.#takeNotice(output);
    return this;
  }

  #takeSession(session) {
    const previous = this.session;
    const sameNumber = !previous || previous.run_number === session.run_number;
    const samePerson = !previous || previous.participant === session.participant;
    const run = sameNumber && (samePerson || session.phase !== "idle") ? this : new Run();
    if (sameNumber) run.alarms = this.alarms;
    run.trials = samePerson ? this.trials : [];
    run.session = session;
    return run;
  }

  #takeState(state) {
    // A trigger that comes after the first clicks moves the run's clock.
    const known = this.steps.get(state.step);
    const shift = known ? state.onset - known.onset : 0;
    if (Math.abs(shift) > 1e-3) {
      for (const earlier of this.states) earlier.time += shift;
      for (const step of this.steps.values()) step.onset += shift;
    }
    if (state.step !== null && !known) this.steps.set(state.step, { index: state.step, onset: state.onset });
    const open = this.steps.get(this.state?.step);
    if (open && !open.category) open.duration = state.time - open.onset;
    this.states.push(state);
    this.stateArrived = performance.now();
  }

  #takeSteps({ stage, status, steps }) {
    if (stage === "offline") return; // the timeline keeps what was committed at the time
    for (const step of steps) this.steps.set(step.index, { ...step, committed: status === "committed" });
  }

  #takeNotice(notice) {
    if (notice.level === "alarm") this.alarms.set(notice.code, notice.text);
    if (notice.level === "cleared") this.alarms.delete(notice.code);
    this.notices = [notice, ...this.notices.slice(0, MAX_NOTICES - 1)];
  }
}
