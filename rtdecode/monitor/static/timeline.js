// A lane for each category: a line for what was believed at the time, and blocks for what was committed.

import { INK, clock, colour, spoken, surface, ticks } from "./drawing.js";

const MAX_LANES = 10;
const SHORTEST_SPAN = 30;
const LONGEST_GUESS = 5; // seconds that the right edge runs on by itself after the latest state

export function drawTimeline(canvas, run, span) {
  const view = surface(canvas);
  const { pen, width, height, rem } = view;
  if (!run.session?.categories.length) {
    const words = run.session ? "No model is loaded. The service records, and shows image quality." : "";
    return view.text(words, width / 2, height / 2, { align: "center", size: 1.1 });
  }
  const waited = run.running && run.state ? (performance.now() - run.stateArrived) / 1000 : 0;
  const now = (run.state?.time ?? 0) + Math.min(waited, LONGEST_GUESS);
  const first = Math.min(0, run.states[0]?.time ?? 0);
  const seconds = Number.isFinite(span) ? span : Math.max(now - first, SHORTEST_SPAN);
  const start = Math.max(first, now - seconds);
  const left = 9.5 * rem;
  const x = (time) => left + ((time - start) / seconds) * (width - left);
  const states = run.states.slice(Math.max(0, run.states.findLastIndex((state) => state.time < start)));
  const steps = [...run.steps.values()].filter((step) => step.onset + (step.duration ?? Infinity) >= start);

  const strips = run.truth.size ? ["Decoded", "Truth"] : ["Decoded"];
  const [stripHeight, axisTop] = [1.5 * rem, height - 1.2 * rem];
  const stripsTop = axisTop - strips.length * stripHeight;
  const lanes = chooseLanes(run.session.categories, states);
  const laneHeight = (stripsTop - 0.6 * rem) / lanes.length;
  const label = { align: "right", fill: INK.text, room: left - 1.4 * rem };
  lanes.forEach((category, i) => {
    view.box(INK.lane, left, i * laneHeight, width - left, laneHeight - 3);
    view.box(colour(run, category), left - 0.9 * rem, (i + 0.5) * laneHeight - 0.3 * rem - 1, 0.55 * rem, 0.55 * rem);
    const size = Math.min(1, laneHeight / rem / 1.1);
    view.text(spoken(category), left - 1.3 * rem, (i + 0.5) * laneHeight - 1, { ...label, size });
  });
  strips.forEach((name, i) => {
    view.box(INK.lane, left, stripsTop + i * stripHeight, width - left, stripHeight - 3);
    view.text(name, left - 1.3 * rem, stripsTop + (i + 0.5) * stripHeight - 1, { align: "right" });
  });
  for (const time of ticks(start, start + seconds, (width - left) / (7 * rem))) {
    if (x(time) < width - 1.5 * rem) view.text(clock(time), x(time), axisTop + 0.7 * rem, { align: "center" });
  }

  pen.rect(left, 0, width - left, axisTop);
  pen.clip();
  if (!run.session.scan_paced) {
    const sparse = steps.length < (width - left) / 6;
    for (const step of steps) {
      if (sparse) view.box(INK.line, x(step.onset), 0, 1, stripsTop);
      view.box(INK.muted, x(step.onset), stripsTop - 0.55 * rem, 1.5, 0.45 * rem);
    }
  }
  lanes.forEach((category, i) => {
    const lane = { category, fill: colour(run, category), floor: (i + 1) * laneHeight - 3, height: laneHeight - 5 };
    drawLane(view, lane, states, steps, x, now);
  });
  const mistakes = [];
  for (const step of steps) {
    const truth = run.truth.get(step.index);
    const from = x(step.onset);
    const end = step.index === run.state?.step && !step.category ? now : step.onset + (step.duration ?? 0);
    const place = [from, Math.max(1, x(end) - from - 1), stripHeight - 3];
    if (step.committed && truth !== undefined && truth !== step.category) mistakes.push(from + place[1] / 2);
    if (step.category) drawStep(view, run, step.category, stripsTop, place, step.committed);
    if (truth !== undefined) drawStep(view, run, truth, stripsTop + stripHeight, place, true);
  }
  for (const across of mistakes) {
    view.box("#000", across - 0.45 * rem, stripsTop + stripHeight - 0.45 * rem - 1.5, 0.9 * rem, 0.9 * rem);
    view.text("×", across, stripsTop + stripHeight - 1.5, { align: "center", fill: "#fff", weight: 700, size: 1.05 });
  }
  if (run.running && run.state) view.box(INK.text, Math.min(x(now), width - 2), 0, 2, axisTop - 3);
}

/** With too many categories for the screen, the likeliest of those in view. */
function chooseLanes(categories, states) {
  if (categories.length <= MAX_LANES) return categories;
  const lastSeen = new Map(states.map((state, i) => [state.category, i + 1]));
  const ranked = categories.toSorted((a, b) => (lastSeen.get(b) ?? 0) - (lastSeen.get(a) ?? 0));
  const kept = new Set(ranked.slice(0, MAX_LANES));
  return categories.filter((category) => kept.has(category));
}

function drawLane(view, { category, fill, floor, height }, states, steps, x, now) {
  const { pen } = view;
  for (const step of steps.filter((step) => step.committed)) {
    const rise = step.probabilities[category] * height;
    view.box(fill, x(step.onset), floor - rise, Math.max(1, x(step.onset + step.duration) - x(step.onset) - 1), rise, 0.85);
  }
  if (!states.length) return;
  const path = new Path2D();
  path.moveTo(x(states[0].time), floor);
  states.forEach((state, i) => {
    const level = floor - (state.step === null ? 0 : state.probabilities[category]) * height;
    path.lineTo(x(state.time), level);
    path.lineTo(x(states[i + 1]?.time ?? now), level);
  });
  path.lineTo(x(now), floor);
  Object.assign(pen, { fillStyle: fill, strokeStyle: fill, lineWidth: 1.25, globalAlpha: 0.16 });
  pen.fill(path);
  pen.globalAlpha = 1;
  pen.stroke(path);
}

function drawStep(view, run, category, top, [left, width, height], solid) {
  const fill = colour(run, category);
  view.box(fill, left, top, width, height, solid ? 0.85 : 0.16);
  if (!solid) view.box(fill, left, top, width, 2);
  const [across, down] = [left + width / 2, top + height / 2 + 1];
  if (width > 0.56 * view.rem * category.length) {
    view.text(spoken(category), across, down, { align: "center", size: 0.85, fill: solid ? "#000" : INK.text, room: width });
  } else if (width > 1.7 * view.rem) {
    const initials = category.split(/[_ ]/).map((word) => word.slice(0, 1).toUpperCase());
    view.text(initials.slice(0, 2).join(""), across, down, { align: "center", size: 0.85, fill: solid ? "#000" : INK.text });
  }
}
