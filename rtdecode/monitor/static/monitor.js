// Follows the service's feed, and keeps the page in step with it.

import { showAlarms } from "./alarms.js";
import { showControls } from "./controls.js";
import { $ } from "./drawing.js";
import { showHeader, showNotices, showNow, showTiles } from "./panels.js";
import { drawMotion, showSlices } from "./quality.js";
import { Line, pageToken } from "./rtdecode.js";
import { Run } from "./run.js";
import { drawTrials, showStrategy } from "./strategy.js";
import { drawTimeline } from "./timeline.js";

const WATCH_MS = 250;
const FIRST_CONTACT_MS = 2000;
const STALL_MS = 5000;
const STALLED = "Inputs are waiting, but nothing is being decoded. Look at the terminal of rtdecode serve.";
const LOST = "No connection to the service. What is shown is out of date. Check that rtdecode serve is running.";
const REFUSED = "The service refuses this page's token. Open the whole address that rtdecode serve printed.";

let run = new Run();
let update = null;
let updated = 0;
let progressed = 0;
let refused = false;
let framePending = false;
let shown = {};

// Each connection starts with the whole run so far.
const line = new Line(() => `${location.origin}/feed?token=${encodeURIComponent(pageToken())}`, begin, take);

function begin() {
  [run, progressed] = [new Run(), performance.now()];
}

function take(message) {
  for (const output of message.outputs) run = run.take(output);
  run.session ??= message.session ?? null;
  for (const [index, label] of Object.entries(message.labels ?? {})) run.truth.set(Number(index), label);
  if (message.slices) showSlices(message.slices);
  [update, updated, refused] = [message, performance.now(), false];
  if (message.outputs.length || !message.service.backlog) progressed = updated;
  refresh();
}

function raiseAlarms() {
  const lost = !line.connected && (update !== null || performance.now() > FIRST_CONTACT_MS);
  document.body.classList.toggle("offline", lost);
  const stalled = updated - progressed > STALL_MS ? [STALLED] : [];
  showAlarms(lost ? [refused ? REFUSED : LOST] : [...stalled, ...run.alarms.values()]);
}

/** A hidden tab gets no frames, and so draws nothing. It still raises alarms. */
function refresh() {
  raiseAlarms();
  if (framePending) return;
  framePending = true;
  requestAnimationFrame(() => {
    framePending = false;
    draw();
  });
}

function draw() {
  showControls(run.session, line.connected);
  showHeader(run, update?.service, line.connected);
  showNow(run);
  if (!update) return;
  showTiles(run, update.service, update.monitors, (performance.now() - updated) / 1000);
  if (shown.notices !== run.notices) showNotices(run.notices);
  if (shown.strategy !== run.strategy) showStrategy(run.strategy);
  document.body.classList.toggle("choices-only", Boolean(run.strategy && !run.state && !run.scans.length));
  $("#wrong").hidden = !run.truth.size;
  drawTimeline($("#timeline canvas"), run, Number($("#span").value));
  const layout = `${innerWidth} ${$("main").clientHeight} ${document.body.className}`;
  const scan = run.scans.at(-1);
  if (shown.layout !== layout || shown.strategy !== run.strategy) drawTrials($("#strategy canvas"), run.trials);
  if (shown.layout !== layout || shown.scan !== scan) drawMotion($("#motion canvas"), run);
  shown = { notices: run.notices, strategy: run.strategy, layout, scan };
}

/** A WebSocket does not say why it was turned away. */
async function askWhy() {
  if (line.connected) return;
  const reply = await fetch("/state", { headers: { Authorization: `Bearer ${pageToken()}` } }).catch(() => null);
  refused = reply?.status === 401;
}

// Drawing follows the feed, whose updates avoid the moments when a volume is being decoded.
setInterval(() => line.connected || refresh(), WATCH_MS);
addEventListener("resize", refresh);
$("#span").onchange = refresh;
setInterval(askWhy, FIRST_CONTACT_MS);
