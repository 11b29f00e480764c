// A run of prompts. The next utterance after each prompt is its take, cut just as live ones are.

import { $, counted, onLetter, report, say, wait } from "./dom.js";
import { live, start } from "./live.js";
import { change } from "./server.js";

const PATIENCE_S = 6, EARLY_S = 0.1;
let run = null;

export const isRecording = () => run !== null;

// Each prompt is { text, shown, replacing }, of which only the first is needed.
export async function record(prompts) {
  if (run) throw new Error("Takes are being recorded already. Stop that first.");
  const opener = document.activeElement, saved = [];
  run = { stopped: false, answer: null, early: null };
  try {
    if (!await start()) return;  // the cause is shown beside the Start button
    showPanel(true);
    $("stop").focus();
    $("output").scrollIntoView({ block: "nearest" });
    await prompting([...prompts], saved);
    say("taught", `Saved ${saved.length} of ${counted(prompts.length, "take")}.`);
    say("done", $("taught").textContent);
  } finally {
    run = null;
    showPanel(false);
    (opener.isConnected ? opener : $("record")).focus({ preventScroll: true });
  }
}

async function prompting(waiting, saved) {
  const total = waiting.length;
  while (waiting.length && !run.stopped) {
    const [prompt] = waiting, done = total - waiting.length;
    Object.assign($("progress"), { max: total, value: done });
    const answer = await attempt(prompt, `${done + 1} of ${total}.`);
    if (answer === "skip") waiting.shift();
    else if (answer === "again" && saved.length) waiting.unshift(await takeBack(saved));
    else if (answer.id) {
      const name = await saveWhole(answer, prompt);
      if (name) saved.push({ prompt: waiting.shift(), name });
    }
  }
}

async function takeBack(saved) {
  await change("delete-take", { name: saved.at(-1).name });
  return saved.pop().prompt;
}

// Resolves to the next utterance, or to the name of a button. A prompt that is missed is repeated until then.
async function attempt({ text, shown = text }, place) {
  const since = live.seconds, verb = text ? "Mouth this, then keep still:" : "Do this, then keep still:";
  const ask = (note) => say("instruction", `${place} ${note}${verb}`);
  const hear = ({ detail: said }) => {
    if (!said.id) return;
    if (said.moved_s >= since - EARLY_S) run.answer?.(said);
    else ask("That began too early. Again. ");
  };
  ask("");
  say("prompt", shown);
  const reminder = setTimeout(() => ask("No movement was seen. Again. "), 1000 * PATIENCE_S);
  live.addEventListener("said", hear);
  try {
    return await nextAnswer();
  } finally {
    clearTimeout(reminder);
    live.removeEventListener("said", hear);
  }
}

// A take is saved at once, and again with whatever follows a short pause in it. Resolves to its name.
async function saveWhole(first, prompt) {
  const utterances = [first.id];
  let [, end] = first.span_s, until = end + live.restSeconds, kept = 0, name;
  const hear = ({ detail: said }) => {
    if (said.span_s[0] > end) return;
    until = said.span_s[1] + (said.final ? live.restSeconds : PATIENCE_S);
    if (!said.id) return;
    utterances.push(said.id);
    [, end] = said.span_s;
  };
  say("instruction", "Keep still.");
  say("prompt", "");
  live.addEventListener("said", hear);
  try {
    while (kept < utterances.length || (live.seconds < until && !run.stopped)) {
      if (kept === utterances.length) await wait(0.05);
      else {
        kept = utterances.length;
        name = await save([...utterances], prompt);
        if (!name) break;
      }
    }
    return name;
  } finally {
    live.removeEventListener("said", hear);
  }
}

// If it cannot be saved, the server still holds it, so the user may try again.
async function save(utterances, { text, replacing = "" }) {
  for (;;) {
    try {
      return await change("keep", { utterances, text, name: replacing });
    } catch (error) {
      if (run.stopped) throw error;
      report($("retry"), error.message);
      Object.assign($("retry"), { hidden: false }).focus();
      const answer = await nextAnswer();
      report($("retry"));
      $("retry").hidden = true;
      $("stop").focus();
      if (answer !== "retry") return null;
    }
  }
}

// A button that was pressed while a take was being saved is the next answer.
function nextAnswer() {
  return new Promise((resolve) => {
    run.answer = (answer) => {
      run.answer = run.early = null;
      resolve(answer);
    };
    if (run.early) run.answer(run.early);
  });
}

function press(name) {
  if (!run) return;
  run.stopped ||= name === "stop";
  if (run.answer) run.answer(name);
  else run.early = name;
}

function showPanel(recording) {
  $("recording").hidden = !recording;
  $("reading").hidden = recording;
  say("output-title", recording ? "Recording" : "Your words");
}

for (const name of ["stop", "again", "skip", "retry"]) $(name).onclick = () => press(name);
live.addEventListener("stopped", () => press("stop"));
onLetter("W", () => press("again"));
document.addEventListener("keydown", ({ key }) => key === "Escape" && press("stop"));
