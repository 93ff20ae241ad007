// How the learner seems to be deciding.

import { $, element, percent, write } from "./drawing.js";

const SOURCES = { S: "What they see", R: "Rewards", SR: "Both", SRM: "Both, at one rate" };
const CONTROLS = { BiasOnly: "Chooses by habit or at random", SensoryChaser: "Follows the latest features" };
const HABITS = [["decision", "PPM", "Matches probabilities"], ["bias", "B", "Favours an option"], ["lapse", "L", "Has lapses"]];
const CLEAR = 0.75;

export function showStrategy(strategy) {
  $("#strategy").hidden = !strategy;
  if (!strategy) return;
  const { trial, next_choice: next, factors } = strategy;
  write("#trial", `trial ${trial}`);
  write("#verdict", verdict(strategy));
  const groups = [shares("Next choice", Object.entries(next))];
  // The factors describe learners only, so each is scaled by the chance that this is one.
  const learner = 1 - controlShare(strategy);
  const sources = Object.entries(factors.source ?? { R: 1 }).map(([level, share]) => [SOURCES[level], share * learner]);
  groups.push(shares("Learns from", [...sources, ["Nothing", 1 - learner]]));
  if (learner > 0.5) groups.push(shares("If learning", HABITS.map(([factor, level, words]) => [words, factors[factor][level]])));
  $("#shares").replaceChildren(...groups);
}

function controlShare({ models }) {
  return Object.keys(CONTROLS).reduce((sum, name) => sum + (models[name] ?? 0), 0);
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
