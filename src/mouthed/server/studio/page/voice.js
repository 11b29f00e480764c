// Speaking aloud. Some of a browser's voices send the text to a company's server, so only local ones are ever used.

import { $, offer, on, report } from "./dom.js";

const NO_VOICE = "This browser has no voice that runs on this machine. Install one in the system's speech settings, or try another browser.";
const synthesis = window.speechSynthesis;

const localVoices = () => (synthesis?.getVoices() ?? []).filter((voice) => voice.localService);

function chosenVoice() {
  const voices = localVoices(), language = navigator.language.split("-")[0];
  const own = voices.filter(({ lang }) => lang.split(/[-_]/)[0] === language);
  return voices.find(({ voiceURI }) => voiceURI === localStorage.getItem("voice"))
    ?? own.find((voice) => voice.default) ?? own.find(({ lang }) => lang === navigator.language) ?? own[0] ?? voices[0];
}

export function speak(text) {
  if (!$("speak").checked) return;
  const voice = chosenVoice();
  if (!voice) return report($("speak"), NO_VOICE);  // without one, the browser would pick its own
  // Some engines take text in angle brackets for markup.
  const utterance = Object.assign(new SpeechSynthesisUtterance(text.replace(/[<>]/g, " ")), { voice, lang: voice.lang });
  utterance.onerror = ({ error }) => {
    if (!["canceled", "interrupted"].includes(error)) report($("speak"), `The voice failed (${error}). Choose another one.`);
  };
  synthesis.speak(utterance);
}

export const hush = () => synthesis?.cancel();

function showVoices() {
  offer($("voice"), localVoices().map(({ voiceURI, name }) => [voiceURI, name]), chosenVoice()?.voiceURI ?? "");
  $("voice").parentElement.hidden = !($("speak").checked && chosenVoice());
}

$("speak").checked = localStorage.getItem("speak") === "true";
on("speak", "change", ({ target }) => {
  localStorage.setItem("speak", target.checked);
  showVoices();
  if (!target.checked) hush();
  else if (!chosenVoice()) throw new Error(NO_VOICE);
});
$("voice").onchange = ({ target }) => localStorage.setItem("voice", target.value);
synthesis?.addEventListener("voiceschanged", showVoices);
showVoices();
