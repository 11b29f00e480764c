// Correcting an answer: the movement becomes a take of what was meant.

import { $, button, element, isTyping, on, quoted, report, say } from "./dom.js";
import { change, state } from "./server.js";

const MOST_CHOICES = 9;
const dialog = $("correction");
let teach = null;

// Resolves to the text that was taught, which is empty for "not a phrase", or to null if the user cancels.
export function correct({ text: wrong, said }) {
  const phrases = state.phrases.map(({ text }) => text).filter(Boolean);
  const likeliestFirst = new Set([said.text, ...said.alternatives.map(({ text }) => text), ...phrases]);
  const choices = [...likeliestFirst].filter((text) => text && text !== wrong).slice(0, MOST_CHOICES);
  say("correction-title", wrong ? `${quoted(wrong)} was wrong` : "The last movement was not read");
  $("choices").replaceChildren();
  choices.forEach((text, index) => addChoice(index + 1, text, text));
  addChoice(0, "Not a phrase", "");
  $("all-phrases").replaceChildren(...phrases.map((text) => new Option(text)));
  $("other").value = "";
  for (const row of [$("choices"), $("other")]) report(row);
  dialog.showModal();
  return new Promise((done) => {
    let saving = null;
    teach = async (text) => {
      if (saving) return;
      saving = change("keep", { utterances: [said.id], text }).then(() => text);
      await saving.catch((error) => {
        saving = null;
        throw error;
      });
      dialog.close();
    };
    dialog.onclose = () => done(saving?.catch(() => null) ?? null);
  });
}

function addChoice(key, label, text) {
  const choice = Object.assign(button(element("kbd", {}, `${key}`)), { ariaKeyShortcuts: `${key}` });
  choice.append(" ", element("bdi", {}, label));
  $("choices").append(on(choice, "click", () => teach(text)));
}

dialog.addEventListener("keydown", (event) => {
  const key = /^\d$/.test(event.key) ? event.key : event.code.replace("Digit", "");
  if (!isTyping(event)) [...$("choices").children].find((choice) => choice.ariaKeyShortcuts === key)?.click();
});
on("other-form", "submit", (event) => {
  event.preventDefault();
  return $("other").value.trim() && teach($("other").value.trim());
});
