// The rtdecode client for browsers. It has no dependencies: import it from the service, or copy it.
//
//   const client = new Client({ onOutput: (output) => console.log(output) });
//   client.runStart("p01", "run-1");
//   client.click();                    // at each action
//   client.state;                      // the latest belief, or null
//
// No call waits. Inputs are kept and sent again until the service has them, also across a restart.

const HELLO_MS = 500;
const HELLO_OUTPUTS = 100;
const RESEND_MS = 1000;
const SILENCE_MS = 2000;
const REDIAL_MS = 5000;
const WINDOW_INPUTS = 256;

/** The token in this page's address. It is moved out of sight, and remembered for this site. */
export function pageToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    localStorage.setItem("rtdecode token", given);
    history.replaceState(null, "", location.pathname + location.search);
  }
  return given ?? localStorage.getItem("rtdecode token") ?? "";
}

/** A WebSocket that dials again whenever it closes or falls silent. */
export class Line {
  #socket;
  #heard = -Infinity;
  #dialled;
  #timer;

  constructor(url, onOpen, onMessage) {
    const dial = () => {
      this.#socket?.close();
      this.#dialled = performance.now();
      this.#socket = new WebSocket(url().replace(/^http/, "ws"));
      this.#socket.onopen = onOpen;
      this.#socket.onmessage = ({ data }) => {
        this.#heard = performance.now();
        onMessage(JSON.parse(data));
      };
    };
    dial();
    this.#timer = setInterval(() => {
      const silent = performance.now() - Math.max(this.#heard, this.#dialled) > REDIAL_MS;
      if (silent || this.#socket.readyState === WebSocket.CLOSED) dial();
    }, HELLO_MS);
  }

  get open() {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  get connected() {
    return this.open && performance.now() - this.#heard < SILENCE_MS;
  }

  send(message) {
    if (this.open) this.#socket.send(JSON.stringify(message));
  }

  close() {
    clearInterval(this.#timer);
    this.#socket.close();
  }
}

export class Client {
  session = null;
  #state = null;
  #kept = [];
  #numbered = 0;
  #sent = 0;
  #acked = 0;
  #progressed = 0;
  #stream = "";
  #after = 0;
  #confirmed = 0;
  #name;
  #sender;
  #line;
  #timer;

  /** Times default to now on `performance.now()`, in seconds. */
  constructor({
    address = location.origin,
    token = pageToken(),
    name = "browser",
    onOutput = () => {},
    onError = (error) => console.warn(`rtdecode: ${error.text}`),
  } = {}) {
    Object.assign(this, { onOutput, onError });
    this.#name = name;
    this.#sender = `${name}-${crypto.getRandomValues(new Uint32Array(2)).join("")}`;
    const url = new URL(`/socket?token=${encodeURIComponent(token)}`, address).href;
    const opened = () => {
      this.#greet();
      this.#resend();
    };
    this.#line = new Line(() => url, opened, (message) => this.#take(message));
    this.#timer = setInterval(() => {
      this.#greet();
      if (performance.now() - this.#progressed > RESEND_MS) this.#resend();
    }, HELLO_MS);
  }

  get connected() {
    return this.#line.connected;
  }

  /** The run's latest `state` output. Its status is "stale" while the service is silent. */
  get state() {
    return this.#state && !this.connected ? { ...this.#state, status: "stale" } : this.#state;
  }

  /** How many inputs the service has yet to acknowledge. */
  get waiting() {
    return this.#kept.length;
  }

  runStart = (participant, run) => this.send("run_start", { participant: `${participant}`, run: `${run}` });
  trigger = (time = now(), index = null) => this.send("trigger", { time, index });
  episodeStart = (time = now()) => this.send("episode_start", { time });
  click = (time = now(), label = null) => this.send("click", { time, label });
  stepEnd = (time = now()) => this.send("step_end", { time });
  episodeEnd = (time = now()) => this.send("episode_end", { time });
  runEnd = (time = now(), volumes = null) => this.send("run_end", { time, volumes });
  choice = (options, choice, outcome, features) => this.send("choice", { options, choice, outcome, features });

  /** Queues any input of the protocol, and returns its number. */
  send(type, fields = {}) {
    if (!this.#kept.length) this.#progressed = performance.now();
    this.#kept.push(structuredClone({ ...fields, type, sender: this.#sender, seq: ++this.#numbered }));
    this.#transmit();
    return this.#numbered;
  }

  close() {
    clearInterval(this.#timer);
    this.#line.close();
  }

  #greet() {
    this.#confirmed = this.#after;
    const place = { stream: this.#stream, after: this.#after, acked: this.#acked };
    this.#line.send({ type: "hello", protocol: 1, name: this.#name, sender: this.#sender, subscribe: true, ...place });
  }

  #resend() {
    this.#sent = this.#acked;
    this.#progressed = performance.now();
    this.#transmit();
  }

  #transmit() {
    for (const input of this.#kept.slice(0, WINDOW_INPUTS)) {
      if (input.seq <= this.#sent) continue;
      this.#line.send(input);
      this.#sent = input.seq;
    }
  }

  #take(message) {
    if (message.type === "ack") {
      if (message.seq <= this.#acked) return;
      this.#kept.splice(0, message.seq - this.#acked);
      this.#acked = message.seq;
      this.#progressed = performance.now();
      this.#transmit();
    } else if (message.type === "error") {
      if (message.code !== "busy" || !message.seq) this.onError(message);
    } else if (message.type === "welcome") {
      this.session = message.session;
      if (message.stream === this.#stream) return;
      if (message.after !== this.#after) this.#state = null;
      [this.#stream, this.#after] = [message.stream, message.after];
    } else if (message.seq > this.#after) {
      this.#takeOutput(message);
    }
  }

  #takeOutput(output) {
    this.#after = output.seq;
    if (output.type === "state") this.#state = output;
    if (output.type === "session") {
      this.session = output;
      const over = output.phase === "idle" || output.phase === "aborted";
      if (over || output.run_number !== this.#state?.run_number) this.#state = null;
    }
    if (this.#after - this.#confirmed >= HELLO_OUTPUTS) this.#greet();
    this.onOutput(output);
  }
}

function now() {
  return performance.now() / 1000;
}
