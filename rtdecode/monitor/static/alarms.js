// Alarms are shown in the page, in its tab and, if the operator wants, aloud.

import { $, element } from "./drawing.js";

const BEEP_MS = 3000;

let speaker = null;
let beeped = -Infinity;

// A browser plays sound only after a click, so it cannot start switched on.
$("#sound").onclick = ({ target }) => {
  speaker?.close();
  speaker = speaker ? null : new AudioContext();
  target.textContent = speaker ? "Sound on" : "Sound off";
  target.ariaPressed = Boolean(speaker);
  beep();
};

export function showAlarms(texts) {
  if ($("#alarms").textContent !== texts.join("")) {
    $("#alarms").replaceChildren(...texts.map((text) => element("p", {}, text)));
    document.body.classList.toggle("alarmed", texts.length > 0);
    document.title = texts.length ? `▲ ALARM: ${texts[0]}` : "rtdecode monitor";
  }
  if (texts.length && performance.now() - beeped > BEEP_MS) beep();
}

function beep() {
  if (!speaker) return;
  beeped = performance.now();
  const tone = new OscillatorNode(speaker, { frequency: 880 });
  tone.connect(new GainNode(speaker, { gain: 0.2 })).connect(speaker.destination);
  tone.start();
  tone.stop(speaker.currentTime + 0.25);
}
