const token = new URL(import.meta.url).searchParams.get("token");
const $ = (id) => document.getElementById(id);
const wait = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));
const MAX_BACKLOG_BYTES = 2 ** 20;

let state;  // the server's takes, probe and rate
let sonar = null;  // what is running, while the probe plays
let capture = null;  // the blocks of the take that is being recorded
let recording = null;  // the run of prompts that is under way

// Users' text only ever becomes textContent. A screen reader speaks each change, so the same text is not set twice.
function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const sentence = (text) => text[0].toUpperCase() + text.slice(1);

const reporting = (action) => async (event) => {
  say("error", "");
  try {
    await action(event);
  } catch (error) {
    say("error", sentence(error.message || String(error)));
  }
};

async function ask(path, { query = {}, ...options } = {}) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { headers, ...options });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

// The signal

async function start() {
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false, channelCount: 1 };
  const loop = new Float32Array(await (await ask("/probe")).arrayBuffer());
  const microphone = await navigator.mediaDevices.getUserMedia({ audio });
  const context = new AudioContext({ sampleRate: state.rate, latencyHint: "playback" });
  await context.audioWorklet.addModule(`/assets/microphone.js?token=${token}`);
  const listener = new AudioWorkletNode(context, "microphone", { numberOfOutputs: 0 });
  listener.port.onmessage = ({ data }) => hear(data);
  context.createMediaStreamSource(microphone).connect(listener);

  const buffer = new AudioBuffer({ length: loop.length, sampleRate: state.rate });
  buffer.copyToChannel(loop, 0);
  const probe = new AudioBufferSourceNode(context, { buffer, loop: true });
  const volume = new GainNode(context, { gain: 0 });
  probe.connect(volume).connect(context.destination);
  probe.start();
  volume.gain.setTargetAtTime(1, context.currentTime, 0.03);
  sonar = { microphone, context, volume, socket: connect() };
  say("power", "Stop the sonar");
}

async function stop() {
  const { microphone, context, volume, socket } = sonar;
  sonar = recording = null;
  socket.close();
  microphone.getTracks().forEach((track) => track.stop());
  say("power", "Start the sonar");
  showSignal("Off.", false);
  volume.gain.setTargetAtTime(0, context.currentTime, 0.03);
  await wait(0.3);
  await context.close();
}

function connect() {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/?token=${token}`);
  socket.onopen = () => socket.send(JSON.stringify({ config: { sample_rate: state.rate, probe: state.probe, echo: true } }));
  socket.onmessage = ({ data }) => showReply(JSON.parse(data));
  socket.onclose = () => {
    if (sonar?.socket !== socket) return;
    if (!$("error").textContent) say("error", "The server has gone. Start it again, and open its new address.");
    stop();
  };
  return socket;
}

function hear(block) {
  capture?.push(block);
  const socket = sonar?.socket;
  if (socket?.readyState === WebSocket.OPEN && socket.bufferedAmount < MAX_BACKLOG_BYTES) socket.send(block);
}

function showSignal(text, good) {
  say("signal", text);
  $("signal").classList.toggle("good", good);
}

function showReply(reply) {
  if (reply.error) return say("error", sentence(reply.error));
  showSignal(reply.problem ? sentence(reply.problem) : "The signal is usable.", !reply.problem);
  reply.echo?.forEach(drawColumn);
  say("partial", recording ? "" : reply.partial ?? "");
  if (reply.text && !recording) {
    $("said").append(element("li", { dir: "auto" }, reply.text));
    if ($("said").children.length > 200) $("said").firstChild.remove();
    $("said").scrollTop = $("said").scrollHeight;
  }
}

let loudest = -200;
function drawColumn(levels) {
  const canvas = $("echo"), pen = canvas.getContext("2d");
  loudest = Math.max(loudest - 0.02, ...levels, Math.min(...levels) + 35);
  pen.drawImage(canvas, -1, 0);
  levels.forEach((level, bin) => {
    const heat = Math.max(0, 1 + (level - loudest) / 35);
    pen.fillStyle = `hsl(${270 + 150 * heat} 85% ${75 * heat ** 1.3}%)`;
    pen.fillRect(canvas.width - 1, levels.length - 1 - bin, 1, 1);
  });
}

// Takes

function showTakes(latest) {
  state = latest;
  say("folder", state.folder);
  const counts = new Map();
  $("takes").replaceChildren(...state.takes.map(({ name, text }) => {
    counts.set(text, (counts.get(text) ?? 0) + 1);
    const title = `${text}, take ${counts.get(text)}`;
    const button = (verb, action) => element("button", { ariaLabel: `${verb} ${title}`, onclick: reporting(action) }, verb);
    return element("li", {}, element("span", { dir: "auto" }, title),
      button("Redo", () => recordAll([text], name)), button("Delete", () => remove(name, title)));
  }).reverse());
}

async function remove(name, title) {
  showTakes(await (await ask(`/takes/${name}`, { method: "DELETE" })).json());
  say("prompt", `Deleted ${title}.`);
  $("takes").focus();
}

function missingTakes() {
  const phrases = [...new Set($("phrases").value.split("\n").map((line) => line.trim()).filter(Boolean))];
  const have = (phrase) => state.takes.filter(({ text }) => text.replace(/^'/, "") === phrase.replace(/^'/, "")).length;
  const turns = Array.from({ length: $("count").valueAsNumber }, (_, turn) => turn);
  return turns.flatMap((turn) => phrases.filter((phrase) => have(phrase) <= turn));
}

async function recordAll(phrases, replace) {
  if (!sonar) throw new Error("start the sonar first.");
  if (recording) throw new Error("stop recording first.");
  if (!["count", "seconds"].every((id) => $(id).reportValidity())) return;
  const run = recording = {};
  let saved = 0;
  say("record", "Stop recording");
  try {
    for (const [index, text] of phrases.entries()) {
      say("prompt", `${index + 1} of ${phrases.length}. Get ready: ${text}`);
      await wait(1);
      if (recording !== run) return;
      const blocks = capture = [];
      await wait(0.4);  // a take starts at rest
      say("prompt", `Mouth now: ${text}`);
      await wait($("seconds").valueAsNumber);
      if (recording !== run) return;
      const query = { text, speaker: $("speaker").value, ...(replace && { replace }) };
      showTakes(await (await ask("/takes", { method: "POST", query, body: new Blob(blocks) })).json());
      saved += 1;
    }
  } finally {
    if (recording === run) recording = null;
    if (!recording) {
      capture = null;
      say("record", "Record");
      say("prompt", phrases.length ? `Saved ${saved} of ${phrases.length}.` : "Every phrase has its takes.");
      if (replace) $("takes").focus();
    }
  }
}

// Teaching, and depth files

async function teach() {
  say("taught", "Teaching.");
  try {
    const { phrases, right, too_alike, notices, model } = await (await ask("/teach", { method: "POST" })).json();
    const alike = too_alike.map(([one, other]) => `“${one}” and “${other}” look too alike.`);
    const summary = `Phrases taught: ${phrases.length}. Left out in turn, ${Math.round(100 * right)}% of the takes read right.`;
    say("taught", [summary, ...alike, ...notices, `The model is in ${model}.`].join(" "));
  } catch (error) {
    say("taught", "");
    throw error;
  }
  if (sonar) {
    const earlier = sonar.socket;
    sonar.socket = connect();
    earlier.close();
  }
}

async function readFile(file) {
  if (!file) return;
  say("transcript", "");
  $("mouth").hidden = true;
  const found = await (await ask("/transcribe", { method: "POST", query: { picture: 1 }, body: file })).json();
  say("transcript", found.results.map(({ text }) => text).join(" / ") || "Nothing was said.");
  if (found.picture) Object.assign($("mouth"), { src: found.picture, hidden: false });
  say("error", (found.problems ?? []).map(sentence).join(" "));
}

let switching = false;
$("power").onclick = reporting(async () => {
  if (switching) return;
  switching = true;
  await (sonar ? stop() : start()).finally(() => { switching = false; });
});
$("record").onclick = reporting(() => recording ? recording = null : recordAll(missingTakes()));
$("teach").onclick = reporting(teach);
$("file").onchange = reporting(({ target }) => readFile(target.files[0]));
document.ondragover = (event) => event.preventDefault();
document.ondrop = reporting((event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  return readFile(event.dataTransfer.files[0]);
});
reporting(async () => showTakes(await (await ask("/takes")).json()))();
