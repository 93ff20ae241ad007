// Aborting and restarting a run, once the operator has confirmed it.

import { $, write } from "./drawing.js";
import { runName } from "./panels.js";
import { pageToken } from "./rtdecode.js";

const ACTIONS = {
  abort: ["Abort", "Decoding stops, and the rest of this scanner series is ignored. What was recorded is kept."],
  restart: ["Restart", "This run is aborted, and an empty one opens under the same name. Then start the scanner and the task again."],
};

let current = null;
let asked = null;

for (const [action, [verb, meaning]] of Object.entries(ACTIONS)) {
  $(`#${action}`).onclick = () => {
    asked = { action, number: current.run_number };
    write("dialog h2", `${verb} ${runName(current)}?`);
    write("dialog p", meaning);
    write("#confirm", `${verb} run`);
    $("#confirm").disabled = false;
    $("dialog").showModal();
  };
}

$("#confirm").onclick = async (event) => {
  event.preventDefault();
  $("#confirm").disabled = true;
  const failure = await post({ type: `${asked.action}_run` });
  if (failure) write("dialog p", failure);
  else $("dialog").close();
};

async function post(input) {
  try {
    const headers = { Authorization: `Bearer ${pageToken()}` };
    const reply = await (await fetch("/inputs", { method: "POST", headers, body: JSON.stringify(input) })).json();
    return reply.text ?? reply.receipts[0].refusal;
  } catch {
    return "The service did not answer. Check the run before you try again.";
  }
}

export function showControls(session, connected) {
  current = session;
  $("#abort").disabled = !connected || session?.phase !== "running";
  $("#restart").disabled = !connected || !session || session.phase === "idle";
  // A question about one run must never be answered for the next.
  if ($("dialog").open && session && session.run_number !== asked.number) $("dialog").close();
}
