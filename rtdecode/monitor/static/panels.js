// The parts of the page that are words and numbers.

import { $, clock, colour, element, percent, spoken, write } from "./drawing.js";

const PHASES = { idle: "Waiting", running: "Running", ended: "Ended", aborted: "Aborted" };
const OVERDUE_TRS = 1.75;

export function runName(session) {
  return [session.participant, session.run].filter(Boolean).join(" · ") || (session.run_number ? `Run ${session.run_number}` : "");
}

export function showHeader({ session, state, scans }, service, connected) {
  write("#phase", connected && session ? PHASES[session.phase] : "Offline");
  $("#phase").className = connected && session ? session.phase : "";
  if (!session) return;
  const seconds = state?.time ?? (scans.length && session.tr ? (scans.at(-1).index + 1) * session.tr : null);
  write("#who", runName(session));
  const facts = [
    seconds !== null && clock(seconds),
    session.tr && `TR ${+session.tr.toFixed(3)} s`,
    session.model ? `model ${session.model.slice(0, 8)}` : "no model",
    service.recording ? "recording" : "NOT recording",
  ];
  write("#protocol", facts.filter(Boolean).join("  ·  "));
}

export function showNow(run) {
  const { session, state, running } = run;
  const category = running ? state?.category : null;
  $("#now").className = category ? "" : "quiet";
  $("#swatch").hidden = !category;
  if (category) $("#swatch").style.background = colour(run, category);
  write("#category", category ? spoken(category) : lull(run));
  write("#confidence", category ? percent(state.confidence).replace("100%", ">99%") : "");
  write("#trust", running && state?.degraded ? doubt(state) : "");
  write("#words", state && state.state !== category ? state.state : "");
  $("#progress").hidden = (state?.progress ?? null) === null;
  $("#progress progress").value = state?.progress ?? 0;
  write("#progress span", state && session ? `${percent(state.progress)} of episode ${state.episode + 1}` : "");
}

function lull({ session, state, strategy }) {
  if (!session) return "No service";
  if (session.phase === "idle") return strategy ? "Making choices" : "Waiting for a run";
  if (session.phase !== "running") return `Run ${session.phase}`;
  if (!session.model) return "Not decoding";
  return state ? "Between steps" : "Waiting for the task";
}

function doubt(state) {
  if (!state.scans) return "▲ From clicks alone";
  return state.status === "stale" ? "▲ Stale: no new scans" : "▲ Degraded: imaging is late or unreliable";
}

/** `since` is how many seconds old `service` is. */
export function showTiles({ session, scans, running }, service, monitors, since) {
  const tr = session?.tr ?? Infinity;
  const age = running && service.volume_age !== null && scans.length ? service.volume_age + since : null;
  const ms = (seconds) => `${(1000 * seconds).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  const latency = scans.length ? service.latency : null;
  const { volumes_lost: lost, input_gaps: gaps, backlog } = service;
  const clients = service.clients.filter(Boolean);
  tile("#age", age === null ? "–" : `${age.toFixed(age < 100 ? 1 : 0)} s`, [`${scans.length} in this run`], age > OVERDUE_TRS * tr);
  const delays = latency === null ? [] : [`worst ${ms(service.worst_latency)}`, backlog > 2 ? `${backlog} queued` : ""];
  tile("#latency", latency === null ? "–" : ms(latency), delays, running && latency > tr / 2);
  tile("#gaps", `${lost + gaps}`, [`${lost} in volumes`, `${gaps} in inputs`], lost + gaps > 0);
  tile("#clients", `${clients.length}`, [clients.join(", ") || "none", `+ ${monitors} monitor${monitors === 1 ? "" : "s"}`], false);
}

function tile(selector, value, lines, bad) {
  write(`${selector} b`, value);
  write(`${selector} small`, lines.join("\n"));
  $(selector).classList.toggle("bad", bad);
}

export function showNotices(notices) {
  const item = ({ level, text, published }) => {
    const time = new Date(1000 * published).toLocaleTimeString("en-GB");
    return element("li", { className: level }, element("time", {}, time), element("b", {}, level), text);
  };
  $("#messages ol").replaceChildren(...notices.map(item));
}
