// The list of phrases and their takes. What is deleted stays in its place, so nothing moves under a second click.

import { $, button, confirmed, counted, element, on, quoted, reporting, say } from "./dom.js";
import { record } from "./recording.js";
import { change, state, watch } from "./server.js";

const OTHER_MOVEMENTS = ["Smile", "Yawn", "Chew", "Lick your lips", "Puff out your cheeks", "Mouth some other words"];
const draft = $("draft");
let views = new Map();

// A line with a title and two buttons, which for something deleted become "Restore" and "Deleted".
class Line {
  title = element("span", { className: "grow" });
  first = button("");
  second = button("");
  row = element("div", { className: "row" }, this.title, element("span", { className: "actions" }, this.first, this.second));
  node = element("li", {}, this.row);

  constructor(verb, act, remove) {
    this.verb = verb;
    this.row.dataset.errors = "";
    on(this.first, "click", () => this.deletion ? this.restore() : act());
    on(this.second, "click", async () => {
      if (!this.deletion && await remove() !== false) say("taught", `Deleted ${this.name}.`);
    });
  }

  async restore() {
    await change("restore", { id: this.deletion.id });
    say("taught", `Restored ${this.name}.`);
    if (!this.node.isConnected) $("phrases").focus();
  }

  show(name, deletion) {
    Object.assign(this, { name, deletion });
    this.node.className = deletion ? "deleted" : "";
    for (const [control, text] of [[this.first, deletion ? "Restore" : this.verb], [this.second, deletion ? "Deleted" : "Delete"]]) {
      say(control, text);
      control.ariaLabel = `${text} ${name}`;
    }
    this.second.ariaDisabled = Boolean(deletion);
  }
}

class PhraseLine extends Line {
  summary = element("summary");
  list = element("ul");
  details = element("details", {}, this.summary, this.list);
  takes = new Map();

  constructor(text) {
    super("Record", () => record(text ? [{ text }] : otherMovements().slice(0, 1)), () => this.remove());
    this.text = text;
    this.node.append(this.details);
  }

  async remove() {
    const { elsewhere } = this.phrase, question = `${quoted(this.name)} has ${counted(elsewhere, "example")} from the command line, which cannot be restored here. Delete it?`;
    return (!elsewhere || await confirmed(question, "Delete")) && change("delete-phrase", { text: this.text });
  }

  update({ phrase, deletion }) {
    this.phrase = phrase;
    this.show(this.text || "not a phrase", deletion);
    const [className, verdict] = phrase ? verdictOn(phrase) : ["", ""];
    this.title.replaceChildren(element("strong", {}, element("bdi", {}, this.text || "Not a phrase")), " ", element("span", { className }, verdict));
    const kept = (phrase?.takes ?? []).map((take) => [take.name, { take }]);
    const deleted = state.deleted.filter(({ text, take }) => take && text === this.text).map((each) => [each.take, { deletion: each }]);
    this.takes = arrange(this.list, this.takes, new Map([...deleted, ...kept]), (name) => new TakeLine(this.text, name));
    [...this.takes.values()].forEach((line, index) => line.update(line.item, `${this.name}, take ${index + 1}`, index + 1));
    this.details.hidden = !phrase || !this.takes.size;
    say(this.summary, counted(kept.length, "take"));
    this.summary.ariaLabel = `${this.summary.textContent} of ${this.name}`;
  }
}

class TakeLine extends Line {
  constructor(text, name) {
    const prompt = () => ({ ...text ? { text } : otherMovements()[0], replacing: name });
    super("Redo", () => record([prompt()]), () => change("delete-take", { name }));
  }

  update({ take, deletion }, name, number) {
    this.show(name, deletion);
    this.title.replaceChildren(`Take ${number} `, element("span", { className: "warn" }, take?.problem ?? ""));
  }
}

// Give `list` a line for each of `items`, a Map. Lines that are there stay as they are, with their place and the focus.
function arrange(list, lines, items, make) {
  for (const [key, line] of lines) {
    if (!items.has(key)) {
      line.node.remove();
      lines.delete(key);
    }
  }
  for (const [key, item] of items) {
    if (!lines.has(key)) {
      lines.set(key, make(key));
      list.insertBefore(lines.get(key).node, lines.get("")?.node.parentNode && key ? lines.get("").node : null);
    }
    lines.get(key).item = item;
  }
  return lines;
}

const usable = ({ takes, elsewhere }) => elsewhere + takes.filter(({ problem }) => !problem).length;

function verdictOn(phrase) {
  const { text, read, alike, elsewhere, takes } = phrase, missing = state.takes_each - usable(phrase);
  const origin = elsewhere ? ` ${counted(elsewhere, "example")} came from the command line.` : "";
  if (!text) return ["note", `Movements that are never read.${origin}`];
  if (takes.some(({ problem }) => problem)) return ["warn", "One of its takes cannot be used."];
  if (!read) return ["warn", missing > 0 ? `Not read yet. Needs ${counted(missing, usable(phrase) ? "more take" : "take")}.` : "Not read yet."];
  if (alike.length) return ["warn", `Too like ${alike.map(quoted).join(" and ")}. Mouth them more distinctly, or reword one.`];
  if (missing > 0 || phrase.needs_takes) return ["warn", `Needs ${missing > 0 ? counted(missing, "more take") : "more takes"}.${origin}`];
  return ["good", `Ready.${origin}`];
}

// In rounds, so that a phrase's takes differ as they will in use. One that the model finds weak gets one more.
function missingTakes() {
  const phrases = state.phrases.filter(({ text }) => text);
  const rounds = Array.from({ length: state.takes_each }, (_, round) => phrases.filter((phrase) => usable(phrase) <= round));
  const missing = rounds.flat();
  return (missing.length ? missing : phrases.filter(({ needs_takes }) => needs_takes)).map(({ text }) => ({ text }));
}

function otherMovements() {
  const have = state.phrases.at(-1).takes.length;
  return OTHER_MOVEMENTS.map((_, index) => ({ text: "", shown: OTHER_MOVEMENTS[(have + index) % OTHER_MOVEMENTS.length] }));
}

// What is typed outlasts a reload until the server has it.
let sending = [];
const draftKey = () => `draft of ${state.profile}`;
const keepDraft = () => sessionStorage.setItem(draftKey(), [...sending, draft.value].join("\n"));

async function addPhrases() {
  const typed = draft.value;
  if (!typed.trim()) return;
  sending.push(typed);
  draft.value = "";
  try {
    await change("add-phrases", { lines: typed.split("\n") });
    say("taught", `The list has ${counted(state.phrases.length - 1, "phrase")}.`);
  } catch (error) {
    draft.value = [typed, draft.value].filter(Boolean).join("\n");
    throw error;
  } finally {
    sending.splice(sending.indexOf(typed), 1);
    keepDraft();
  }
}

watch((latest, earlier) => {
  if (latest.profile !== earlier.profile) draft.value = sessionStorage.getItem(draftKey()) ?? "";
  if (latest.profile !== earlier.profile || latest.source !== earlier.source) {
    views = arrange($("phrases"), views, new Map());
    say("taught", "");
  }
  const deleted = latest.deleted.filter(({ take }) => !take).map((deletion) => [deletion.text, { deletion }]);
  const hasOthers = ({ takes, elsewhere }) => takes.length || elsewhere || latest.deleted.some(({ text, take }) => take && !text);
  const kept = latest.phrases.filter((phrase) => phrase.text || hasOthers(phrase)).map((phrase) => [phrase.text, { phrase }]);
  views = arrange($("phrases"), views, new Map([...deleted, ...kept]), (text) => new PhraseLine(text));
  for (const line of views.values()) line.update(line.item);
  if (document.activeElement !== $("takes-each")) $("takes-each").value = latest.takes_each;
  say("model-problem", latest.problem ? `The model is behind this list: ${latest.problem}` : "");
});

draft.oninput = keepDraft;
draft.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  reporting(draft, addPhrases)();
};
on("add", "click", addPhrases);
on("takes-each", "change", ({ target }) => target.reportValidity() && change("choose", { takes_each: target.valueAsNumber }));
on("record", "click", async () => {
  await (draft.value.trim() ? addPhrases() : change("choose"));  // either waits for the changes before it
  if (state.phrases.length < 2) throw new Error("There are no phrases yet. Type some above.");
  const prompts = missingTakes();
  return prompts.length ? record(prompts) : say("taught", "Every phrase has its takes.");
});
on("record-other", "click", () => record(otherMovements()));
