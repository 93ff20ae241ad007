// How the learner seems to be deciding.

import { $, INK, PALETTE, element, percent, surface, write } from "./drawing.js";

const SOURCES = { S: "What they see", R: "Rewards", SR: "Both, at two rates", SRM: "Both, at one rate" };
const CONTROLS = { BiasOnly: "Chooses by habit or at random", SensoryChaser: "Follows the latest features" };
const HABITS = [["decision", "PPM", "Matches probabilities"], ["bias", "B", "Favours an option"], ["lapse", "L", "Has lapses"]];
const NO_SOURCE = "Nothing";
const CLEAR = 0.75;

export function showStrategy(strategy) {
  $("#strategy").hidden = !strategy;
  if (!strategy) return;
  const { trial, next_choice: next, factors } = strategy;
  write("#trial", `trial ${trial}`);
  write("#verdict", verdict(strategy));
  const groups = [shares("Next choice", Object.entries(next))];
  groups.push(shares("Learns from", sources(strategy)));
  if (controlShare(strategy) < 0.5) groups.push(shares("If learning", HABITS.map(([factor, level, words]) => [words, factors[factor][level]])));
  $("#shares").replaceChildren(...groups);
}

/** How the belief in each source has moved, as stacked bands. */
export function drawTrials(canvas, trials) {
  if (!canvas.clientWidth || !trials.length) return;
  const view = surface(canvas);
  const [right, floor] = [view.width - 11 * view.rem, view.height - 1.3 * view.rem];
  const columns = Math.min(trials.length, Math.ceil(right / 2));
  const edge = (column) => Math.round((column * right) / columns);
  const bands = new Map(sources(trials.at(-1)).map(([name], i) => [name, name === NO_SOURCE ? INK.line : PALETTE[i]]));
  for (let column = 0; column < columns; column++) {
    let top = 0;
    for (const [name, share] of sources(trials[Math.floor(((column + 1) * trials.length) / columns) - 1])) {
      view.box(bands.get(name) ?? INK.line, edge(column), top, edge(column + 1) - edge(column), share * floor, 0.5);
      top += share * floor;
    }
  }
  [...bands].forEach(([name, fill], i) => {
    view.box(fill, right + 0.8 * view.rem, (1.4 * i + 0.3) * view.rem, 0.7 * view.rem, 0.7 * view.rem);
    view.text(name, right + 2 * view.rem, (1.4 * i + 0.7) * view.rem, { fill: INK.text });
  });
  view.text(`trial ${trials[0].trial}`, 0, floor + 0.8 * view.rem);
  view.text(`trial ${trials.at(-1).trial}`, right, floor + 0.8 * view.rem, { align: "right" });
}

/** The factors describe learners only, so each source is scaled by the chance that this is one. */
function sources(strategy) {
  const [levels, learner] = [strategy.factors.source ?? { R: 1 }, 1 - controlShare(strategy)];
  const known = Object.entries(SOURCES).filter(([level]) => level in levels);
  return [...known.map(([level, words]) => [words, levels[level] * learner]), [NO_SOURCE, 1 - learner]];
}

function controlShare({ models }) {
  return Math.min(1, Object.keys(CONTROLS).reduce((sum, name) => sum + (models[name] ?? 0), 0));
}

function verdict(strategy) {
  const { S = 0, R = 1, SR = 0, SRM = 0 } = strategy.factors.source ?? {};
  const learner = 1 - controlShare(strategy);
  const [words, share] = [
    ...Object.entries(CONTROLS).map(([name, words]) => [words, strategy.models[name] ?? 0]),
    ["Tracks what they see", S * learner],
    ["Tracks rewards", R * learner],
    ["Tracks sights and rewards", (SR + SRM) * learner],
  ].reduce((best, other) => (other[1] > best[1] ? other : best));
  if (share >= CLEAR) return words;
  return learner < 0.5 ? "No clear sign of learning" : "Not clear yet";
}

function shares(title, rows) {
  const row = ([name, value]) =>
    element("p", {}, element("span", {}, name), element("progress", { value }), element("span", {}, percent(value)));
  return element("div", {}, element("h3", {}, title), ...rows.map(row));
}
