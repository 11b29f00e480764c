// Starting and stopping a source, and its stream to the server.

import { $, offer, on, report, say, sentence } from "./dom.js";
import { GONE, change, openSocket, state, watch } from "./server.js";
import { sonar } from "./sonar.js";
import { webcam } from "./webcam.js";

const STEADY_MS = 700;  // the commonest advice of such a time is shown, or a screen reader would never stop
const DEVICES = { realsense: "RealSense", record3d: "Record3D" };
const MEDIA_ERRORS = {
  NotAllowedError: (noun) => `The browser may not use the ${noun}. Allow it in this page's site settings, and start again.`,
  NotFoundError: (noun) => `No ${noun} was found. Plug one in, and start again.`,
  NotReadableError: (noun) => `The ${noun} cannot be opened. Close any other program that uses it, and start again.`,
};

// Its events are "said", with each result as the detail, and "stopped".
export const live = Object.assign(new EventTarget(), { seconds: 0, restSeconds: 0 });
let running = null, advice = [], advisedAt = 0;

// What a running source holds. Whatever is added after it has stopped is undone at once, so no device stays on.
class Cleanup {
  #steps = [];
  done = false;

  add(step) {
    if (!this.done) return void this.#steps.push(step);
    step();
    throw new DOMException("It was stopped while it started.", "AbortError");
  }

  run() {
    this.done = true;
    for (const step of this.#steps.splice(0).reverse()) step();
  }

  async media(wanted) {
    const noun = wanted.video ? "camera" : "microphone";
    if (!navigator.mediaDevices) throw new Error(`Browsers give the ${noun} only to secure pages. Open this one as localhost, or over HTTPS.`);
    const stream = await navigator.mediaDevices.getUserMedia(wanted).catch((error) => {
      throw new Error((MEDIA_ERRORS[error.name] ?? MEDIA_ERRORS.NotReadableError)(noun));
    });
    this.add(() => stream.getTracks().forEach((track) => track.stop()));
    stream.getTracks()[0].onended = () => fail(this, `The ${noun} has stopped. Check its cable, and start again.`);
    return stream;
  }
}

// A source that the server opens. Each empty message asks it for a chunk.
const device = (name) => ({
  label: DEVICES[name] ?? name,
  noun: DEVICES[name] ?? "it",
  about: "The server opens this source itself. Face it from about half a metre, with your whole face in view.",
  maxWaiting: 8,
  async open() {
    const fill = (link) => { while (link.ready) link.send(new Uint8Array()); };
    return { begin: fill, answered: fill };
  },
});

const sourceOf = (name) => ({ webcam, microphone: sonar })[name] ?? device(name);

// Resolves once the server is reading.
export function start() {
  if (!running) {
    const cleanup = running = new Cleanup();
    report($("power"));
    cleanup.started = connect(sourceOf(state.source), cleanup).catch((error) => {
      fail(cleanup, error.message);
      return false;
    });
    showSource();
  }
  return running.started;
}

export function stop() {
  running?.run();
  running = null;
  advice = [];
  webcam.show({});
  showSignal("Off.", "");
  showSource();
  live.dispatchEvent(new Event("stopped"));
}

function fail(cleanup, message) {
  if (cleanup.done) return;
  stop();
  report($("power"), message);
}

async function connect(source, cleanup) {
  const first = source === webcam && !state.model ? " The first time, the server downloads the face tracker (36 MB)." : "";
  showSignal(`Starting.${first}`, "");
  const { query, begin, answered } = await source.open(cleanup);
  const socket = openSocket(query);
  let waiting = 0;
  const link = {
    // When the server falls behind, input is dropped, so that the delay cannot grow.
    get ready() { return socket.readyState === WebSocket.OPEN && waiting < source.maxWaiting; },
    send(data) {
      waiting += 1;
      socket.send(data);
    },
  };
  return new Promise((resolve) => {
    cleanup.add(() => {
      socket.close();
      resolve(false);
    });
    socket.onclose = () => fail(cleanup, GONE);
    socket.onmessage = ({ data }) => {
      const reply = JSON.parse(data);
      if (reply.error) return fail(cleanup, reply.error);
      if (reply.ready) {
        Object.assign(live, { seconds: 0, restSeconds: reply.rest_s });
        begin(link);
        return resolve(true);
      }
      waiting -= 1;
      answered?.(link);
      receive(reply, source);
    };
  });
}

function receive(reply, source) {
  live.seconds = reply.at_s;
  source.show?.(reply);
  advise(reply.advice ?? reply.problem);
  for (const detail of reply.said) live.dispatchEvent(new CustomEvent("said", { detail }));
}

function advise(latest) {
  if (advice.push(latest) === 1) advisedAt = performance.now();
  if (performance.now() - advisedAt < STEADY_MS) return;
  const [[trouble]] = [...Map.groupBy(advice.splice(0), (each) => each).values()].sort((a, b) => b.length - a.length);
  showSignal(trouble ? sentence(trouble) : "Ready. The signal is good.", trouble ? "warn" : "good");
}

function showSignal(text, className) {
  say("signal", text);
  $("signal").className = className;
  $("guide").classList.toggle("good", className === "good");
}

function showSource() {
  const source = sourceOf(state.source);
  say("power", `${running ? "Stop" : "Start"} ${source.noun}`);
  say("about-source", source.about);
  $("view").hidden = source !== webcam;
  $("echo").hidden = source !== sonar;
  $("device").parentElement.hidden ||= source !== webcam;
}

function restart() {
  if (!running) return;
  stop();
  start();
}

watch((latest, earlier) => {
  offer($("source"), latest.sources.map((name) => [name, sourceOf(name).label]), latest.source);
  if (earlier.source && latest.source !== earlier.source) stop();
  else if (latest.profile !== earlier.profile) restart();
  showSource();
});

$("power").onclick = () => running ? stop() : start();
on("source", "change", ({ target }) => change("choose", {}, { source: target.value }).finally(() => { target.value = state.source; }));
$("device").onchange = ({ target }) => {
  localStorage.setItem("camera", target.value);
  restart();
};
