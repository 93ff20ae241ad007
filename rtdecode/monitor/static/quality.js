// The images, and how still the head has been.

import { $, INK, clock, element, surface, ticks, write } from "./drawing.js";

const SHORTEST_SECONDS = 60;

export function showSlices(slices) {
  $("#slices div").replaceChildren(...slices.map(picture));
}

function picture({ name, width, height, aspect, pixels }) {
  const grey = atob(pixels);
  const image = new ImageData(width, height);
  for (let i = 0; i < grey.length; i++) {
    image.data.fill(grey.charCodeAt(i), 4 * i, 4 * i + 3);
    image.data[4 * i + 3] = 255;
  }
  const voxels = element("canvas", { width, height });
  voxels.getContext("2d").putImageData(image, 0, 0);
  // Voxels need not be square.
  const shown = element("canvas", { title: name, width: 256 * Math.min(1, aspect), height: 256 / Math.max(1, aspect) });
  const pen = shown.getContext("2d");
  pen.imageSmoothingEnabled = Math.min(width, height) > 32;
  pen.drawImage(voxels, 0, 0, shown.width, shown.height);
  return shown;
}

/** Framewise displacement over the run, or DVARS where volumes are not realigned. */
export function drawMotion(canvas, run) {
  const view = surface(canvas);
  const { pen, width, height, rem } = view;
  const { scans } = run;
  const pose = scans.findLast((scan) => scan.motion)?.motion;
  const spikes = scans.filter((scan) => scan.spike);
  const largest = (values) => Math.max(...values.map(Math.abs)).toFixed(1);
  const drift = pose ? `${largest(pose.slice(0, 3))} mm, ${largest(pose.slice(3))}° from start · ` : "";
  write("#measure", pose || !scans.length ? "Motion" : "Signal change (DVARS)");
  write("#moved", scans.length ? `${drift}▼ ${spikes.length} spike${spikes.length === 1 ? "" : "s"}` : "");
  if (!scans.length) return;

  const value = (scan) => (pose ? scan.framewise_displacement : scan.dvars) ?? 0;
  const usual = scans.reduce((most, scan) => (scan.spike ? most : Math.max(most, value(scan))), 0);
  const ceiling = Math.max(1, Math.ceil(1.2 * usual));
  const tr = run.session?.tr ?? 1;
  const seconds = Math.max(SHORTEST_SECONDS, (scans.at(-1).index + 1) * tr);
  const [left, top, floor] = [3.8 * rem, 0.9 * rem, height - 1.2 * rem];
  const x = (time) => left + (time / seconds) * (width - left);
  const y = (amount) => floor - Math.min(1, amount / ceiling) * (floor - top);
  view.box(INK.lane, left, top, width - left, floor - top);
  for (const level of [0, ceiling / 2, ceiling]) {
    view.box(INK.line, left, y(level), width - left, 1);
    view.text(`${level}${pose && level === ceiling ? " mm" : ""}`, left - 0.4 * rem, y(level), { align: "right" });
  }
  for (const time of ticks(1, seconds, (width - left) / (5 * rem))) {
    if (run.session?.tr && x(time) < width - 1.5 * rem) view.text(clock(time), x(time), floor + 0.75 * rem, { align: "center" });
  }
  for (const scan of scans) pen.lineTo(x(scan.index * tr), y(value(scan)));
  Object.assign(pen, { strokeStyle: INK.good, lineWidth: 1.5, lineJoin: "round" });
  pen.stroke();
  for (const scan of spikes) view.text("▼", x(scan.index * tr), 0.45 * rem, { align: "center", fill: INK.warn });
}
