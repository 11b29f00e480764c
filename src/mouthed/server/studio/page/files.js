// Reading a file that is dropped or chosen. Only the latest one's name and result are ever shown.

import { $, reporting, say, sentence } from "./dom.js";
import { ask } from "./server.js";

let reading = null;

const read = reporting($("choose"), async (file) => {
  reading?.abort();
  const { signal } = reading = new AbortController();
  show(file.name, "Reading.");
  $("files").scrollIntoView({ block: "nearest" });
  try {
    const { results, problems, picture } = await (await ask("read", { method: "POST", body: file, signal })).json();
    const text = results.map((result) => result.text).filter(Boolean).join(" / ");
    if (!signal.aborted) show(file.name, text || "Nothing was read.", problems, picture);
  } catch (error) {
    if (signal.aborted) return;
    show(file.name, "");
    throw new Error(error.message.replace(/^upload(\.\w+)?(?=:)/, () => file.name));
  }
});

function show(name, text, problems = [], picture = null) {
  say("file-name", name);
  say("transcript", text);
  say("file-problems", problems.map(sentence).join(" "));
  $("mouth").hidden = !picture;
  if (picture) $("mouth").src = picture;
}

$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  if (target.files.length) read(target.files[0]);
  target.value = "";  // so that the same file can be chosen again
};
document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  read(event.dataTransfer.files[0]);
};
