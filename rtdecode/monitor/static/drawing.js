// What the panels share. Text from the service only ever goes into `textContent` or a canvas.

// Okabe and Ito's colours, which stay apart for colour-blind readers. No meaning rests on colour alone.
export const PALETTE = ["#56b4e9", "#e69f00", "#2fbf96", "#cc79a7", "#f0e442", "#6f8dff", "#ee7733", "#b8c0cc"];

export const INK = { text: "#dbe1ea", muted: "#98a3b3", line: "#2a3240", lane: "#0e1219", good: "#56b4e9", warn: "#f0b429" };

export const $ = (selector) => document.querySelector(selector);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const spoken = (category) => category.replaceAll("_", " ");

export function colour(run, category) {
  return PALETTE.at(run.session.categories.indexOf(category) % PALETTE.length);
}

export function clock(seconds) {
  const whole = Math.floor(Math.abs(seconds));
  return `${seconds < 0 ? "−" : ""}${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves unchanged text alone, so that it can be selected and is not read out again. */
export function write(selector, text) {
  if ($(selector).textContent !== text) $(selector).textContent = text;
}

/** A cleared canvas at the screen's resolution, to draw on in CSS pixels. */
export function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  return {
    pen,
    width,
    height,
    rem,
    box(fill, x, y, w, h, alpha = 1) {
      Object.assign(pen, { fillStyle: fill, globalAlpha: alpha });
      pen.fillRect(x, y, w, h);
      pen.globalAlpha = 1;
    },
    text(words, x, y, { fill = INK.muted, align = "left", size = 0.9, weight = 400, room = Infinity } = {}) {
      Object.assign(pen, { fillStyle: fill, textAlign: align, font: `${weight} ${size * rem}px system-ui, sans-serif` });
      while (words.length > 2 && pen.measureText(words).width > room) words = `${words.slice(0, -2)}…`;
      pen.fillText(words, x, y);
    },
  };
}

/** Round times between `start` and `end`, at most `most` of them. */
export function ticks(start, end, most) {
  const step = [5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600].find((s) => (end - start) / s <= most) ?? (end - start) / 4;
  const first = Math.ceil(start / step);
  return Array.from({ length: Math.floor(end / step) - first + 1 }, (_, i) => (first + i) * step);
}
