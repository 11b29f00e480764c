// Users' text only ever becomes textContent, or an attribute's value.

export const $ = (id) => document.getElementById(id);
export const wait = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const quoted = (text) => `“\u2068${text}\u2069”`;  // isolated, so that a right-to-left phrase leaves the rest alone

// A message that starts with a path or a file's name keeps its case.
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]*[ ,]|[a-z]*\.$)/, (letter) => letter.toUpperCase());

// A screen reader speaks each change, so the same text is not set twice.
export function say(target, text) {
  const node = typeof target === "string" ? $(target) : target;
  if (node.textContent !== text) node.textContent = text;
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Options are [value, label]. An unchanged list is left alone, as it may be open.
export function offer(select, options, chosen) {
  if (select.dataset.options !== JSON.stringify(options)) {
    select.dataset.options = JSON.stringify(options);
    select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  }
  if (select.value !== chosen) select.value = chosen;
}

// Show `message` just below the row of `control`, in place of the last one there.
export function report(control, message = "") {
  const row = control.closest("[data-errors]");
  if (row.nextElementSibling?.matches(".error:not([id])")) row.nextElementSibling.remove();
  if (!message) return;
  const alert = element("p", { className: "error", role: "alert" }, sentence(message));
  row.after(alert);
  alert.scrollIntoView({ block: "nearest" });
}

export const reporting = (control, action) => async (...values) => {
  report(control);
  try {
    await action(...values);
  } catch (error) {
    report(control, error.message || String(error));
  }
};

export function on(target, type, action) {
  const control = typeof target === "string" ? $(target) : target;
  control.addEventListener(type, reporting(control, action));
  return control;
}

export const button = (text) => element("button", { type: "button" }, text);

export function confirmed(question, verb) {
  say("question", question);
  say("confirm", verb);
  const dialog = Object.assign($("confirming"), { returnValue: "" });
  dialog.showModal();
  return new Promise((done) => { dialog.onclose = () => done(dialog.returnValue === "yes"); });
}

export const isTyping = ({ target }) => target.matches("textarea, select, input:not([type=checkbox])");

// Call `action` for a letter that is pressed outside any field or dialog, also on a keyboard without Latin letters.
export function onLetter(letter, action) {
  document.addEventListener("keydown", (event) => {
    const pressed = /^[a-z]$/i.test(event.key) ? event.key.toUpperCase() : event.code.replace("Key", "");
    const modified = event.ctrlKey || event.metaKey || event.altKey || event.repeat;
    if (pressed !== letter || modified || isTyping(event) || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    action();
  });
}

// A double click, or a key that is held down, presses a button once.
document.addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.stopPropagation();
  event.preventDefault();
}, { capture: true });
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.closest("button")) event.preventDefault();
});

$("confirm").onclick = () => $("confirming").close("yes");
for (const cancel of document.querySelectorAll("[data-close]")) cancel.onclick = () => cancel.closest("dialog").close();
