// Choosing, making, exporting, importing and erasing profiles.

import { $, confirmed, element, offer, on, quoted, report, say, wait } from "./dom.js";
import { stop } from "./live.js";
import { clearHistory } from "./output.js";
import { ask, change, state, update, watch } from "./server.js";

watch(({ profile, profiles, folder, model, untaught }, earlier) => {
  offer($("profile"), profiles.map((name) => [name, name]), profile);
  say("folder", folder);
  say("model", model ?? "");
  $("has-model").hidden = !model || Boolean(untaught);
  if (profile !== earlier.profile) say("kept", "");
});

// Without a source, the server answers with the one that the profile used last.
on("profile", "change", ({ target }) => {
  return change("choose", {}, { profile: target.value, source: "" }).finally(() => { target.value = state.profile; });
});

$("new-profile").onclick = () => {
  $("name").value = "";
  report($("name"));
  $("naming").showModal();
};
on("name-form", "submit", async (event) => {
  event.preventDefault();
  await change("create", { name: $("name").value });
  $("naming").close();
});

on("export", "click", async () => {
  const download = `${state.profile}.mouthed.zip`;
  const href = URL.createObjectURL(await (await ask("export")).blob());
  element("a", { href, download }).click();
  say("kept", `Exported as ${download}.`);
  await wait(60);
  URL.revokeObjectURL(href);
});

$("import").onclick = () => $("archive").click();
on("archive", "change", async ({ target }) => {
  const [body] = target.files;
  if (!body) return;
  say("kept", `Importing ${body.name}.`);
  try {
    await update("import", { method: "POST", body });
    say("kept", `Imported as ${quoted(state.profile)}.`);
  } catch (error) {
    say("kept", "");
    throw error;
  } finally {
    target.value = "";  // so that the same file can be chosen again
  }
});

on("erase", "click", async () => {
  const { profile } = state;
  if (!await confirmed(`Erase ${quoted(profile)}, with all their phrases, takes and models? This cannot be undone.`, "Erase")) return;
  stop();
  await change("erase", {}, { profile });
  sessionStorage.removeItem(`draft of ${profile}`);
  if (state.profile === profile) clearHistory();  // the last profile gives way to an empty one, which may have its name
  say("kept", `Erased ${quoted(profile)}.`);
});
