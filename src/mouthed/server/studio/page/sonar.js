// Sonar: the speaker plays the probe, and the microphone's samples go to the server.

import { $, wait } from "./dom.js";
import { ask } from "./server.js";

const FADE_S = 0.03, RANGE_DB = 35;
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false, channelCount: 1 };
let loudest = -200;

export const sonar = {
  label: "Sonar",
  noun: "the sonar",
  about: "Use the built-in speaker at half volume, about 30 cm away. Takes keep no audible sound. Children and animals may hear the probe.",
  maxWaiting: 250,  // a lost block would break the probe's phase

  async open(cleanup) {
    const stream = await cleanup.media({ audio: UNPROCESSED });
    // At the device's own rate: Firefox connects a microphone at no other, and resampling would cut the probe's band.
    const context = new AudioContext({ latencyHint: "playback" });
    const volume = new GainNode(context, { gain: 0 });
    cleanup.add(async () => {
      volume.gain.setTargetAtTime(0, context.currentTime, FADE_S);  // a probe that stops at once clicks
      await wait(10 * FADE_S);
      await context.close();
    });
    const query = { rate: context.sampleRate };
    play(new Float32Array(await (await ask("probe", { query })).arrayBuffer()), context, volume);
    await context.audioWorklet.addModule(new URL("microphone.js", import.meta.url));
    const listener = new AudioWorkletNode(context, "microphone", { numberOfOutputs: 0 });
    context.createMediaStreamSource(stream).connect(listener);
    return { query, begin: (link) => { listener.port.onmessage = ({ data }) => link.ready && link.send(data); } };
  },

  show: ({ echo }) => echo?.forEach(drawColumn),
};

// Only on the left: two speakers would give two direct paths, which interfere.
function play(loop, context, volume) {
  const buffer = new AudioBuffer({ length: loop.length, sampleRate: context.sampleRate, numberOfChannels: 2 });
  buffer.copyToChannel(loop, 0);
  const probe = new AudioBufferSourceNode(context, { buffer, loop: true });
  probe.connect(volume).connect(context.destination);
  probe.start();
  volume.gain.setTargetAtTime(1, context.currentTime, FADE_S);
}

function drawColumn(levels) {
  const canvas = $("echo"), pen = canvas.getContext("2d");
  loudest = Math.max(loudest - 0.02, ...levels, Math.min(...levels) + RANGE_DB);
  pen.drawImage(canvas, -1, 0);
  levels.forEach((level, bin) => {
    const heat = Math.max(0, 1 + (level - loudest) / RANGE_DB);
    pen.fillStyle = `hsl(${270 + 150 * heat} 85% ${75 * heat ** 1.3}%)`;
    pen.fillRect(canvas.width - 1, levels.length - 1 - bin, 1, 1);
  });
}
