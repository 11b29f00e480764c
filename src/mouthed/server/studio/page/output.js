// What was read: large text, its history, speech, and copying. The history lasts as long as the tab.

import { correct } from "./correction.js";
import { $, button, counted, element, on, onLetter, quoted, say } from "./dom.js";
import { live } from "./live.js";
import { isRecording } from "./recording.js";
import { state, watch } from "./server.js";
import { hush, speak } from "./voice.js";

const MAX_HISTORY = 500, CORRECTABLE = 5;
const STILL_LATEST_MS = 8000;  // a frown at a wrong answer must not become what "Wrong" corrects

let history = [];  // of { text, said, line }, where `said` is the server's result
let latest = null;  // what "Wrong" corrects
let unread = null;  // a movement since the last answer that was refused

const storageKey = (profile) => `history of ${profile}`;

function showLatest(text = history.at(-1)?.text ?? "", tentative = false) {
  say("latest", text);
  $("latest").classList.toggle("tentative", tentative);
}

function append(entry) {
  entry.line = element("li", {}, element("div", { className: "row" }, element("span", { className: "grow", dir: "auto" }, entry.text)));
  if (entry.said) {
    const fix = Object.assign(button("Change"), { ariaLive: "off", onclick: () => fixEntry(entry) });
    fix.ariaLabel = `Change ${entry.text}`;
    entry.line.firstChild.append(fix);
  }
  history.push(entry);
  $("history").append(entry.line);
  history.at(-1 - CORRECTABLE)?.line.querySelector("button")?.remove();  // the server holds only the last few
  if (history.length > MAX_HISTORY) history.shift().line.remove();
  $("history-log").scrollTop = $("history-log").scrollHeight;
}

function changed() {
  showLatest();
  sessionStorage.setItem(storageKey(state.profile), JSON.stringify(history.map(({ text }) => text)));
}

function load(texts) {
  [history, latest, unread] = [[], null, null];
  $("history").replaceChildren();
  for (const text of texts) append({ text });
  say("done", "");
  showLatest();
}

function hear(said) {
  if (isRecording() || $("correction").open) return;
  if (!said.final) return said.text ? showLatest(said.text, true) : showLatest();
  const entry = { text: said.text, said, at: performance.now() };
  if (said.text) {
    [latest, unread] = [entry, null];
    append(entry);
    speak(said.text);
    say("done", "");
  } else if (said.id && state.model) {
    unread = entry;
    if (!latest?.text || entry.at - latest.at > STILL_LATEST_MS) latest = entry;
  }
  changed();
  showHint();
}

async function fixEntry(entry) {
  hush();
  const text = await correct(entry);
  if (text === null) return;
  entry.line?.remove();
  history = history.filter((each) => each !== entry);
  latest = Object.assign(entry, { text, at: performance.now() });
  unread = null;
  if (text) {
    append(entry);
    speak(text);
  }
  say("done", text ? `Kept as a take of ${quoted(text)}.` : "Kept as not a phrase.");
  changed();
  showHint();
  if (document.activeElement === document.body) $("wrong").focus();
}

function showHint() {
  const read = state.phrases.filter((phrase) => phrase.read && phrase.text).length;
  const reading = state.untaught ? `Reading with ${state.untaught}, until you teach phrases.`
    : read ? `Reading your ${counted(read, "phrase")}. Mouth one, then keep still.`
    : "Nothing is read until you teach some phrases below.";
  say("hint", reading);
  $("unread").hidden = !unread;
}

async function copy(text) {
  if (!text) throw new Error("Nothing has been read yet. Mouth a phrase first.");
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    throw new Error("The browser did not allow copying. Select the text, and copy it with the keyboard.");
  }
  say("done", "Copied.");
}

watch(({ profile, profiles }, earlier) => {
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(storageKey("")) && !profiles.map(storageKey).includes(key)) sessionStorage.removeItem(key);
  }
  if (profile !== earlier.profile) load(JSON.parse(sessionStorage.getItem(storageKey(profile))) ?? []);
  showHint();
});

export function clearHistory() {
  load([]);
  changed();
  showHint();
}

live.addEventListener("said", ({ detail }) => hear(detail));
live.addEventListener("stopped", () => showLatest());
on("wrong", "click", () => {
  if (!latest) throw new Error("There is nothing to correct yet. Mouth a phrase first.");
  return fixEntry(latest);
});
on("teach-unread", "click", () => fixEntry(unread));
onLetter("W", () => isRecording() || $("wrong").click());
on("copy", "click", () => copy(history.at(-1)?.text));
on("copy-all", "click", () => copy(history.map(({ text }) => text).join("\n")));
on("clear", "click", clearHistory);
