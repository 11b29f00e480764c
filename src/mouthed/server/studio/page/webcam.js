// The webcam. Each picture goes to the server as a JPEG, and is dropped there as soon as the face has been found.

import { $, offer } from "./dom.js";

const LONGEST_SIDE_PX = 640, QUALITY = 0.9;
const canvas = document.createElement("canvas"), pen = canvas.getContext("2d", { willReadFrequently: true });
const video = $("video");

export const webcam = {
  label: "Webcam",
  noun: "the webcam",
  about: "Put your face in the oval, with the light in front of you. Pictures go only to this server, and are never stored.",
  maxWaiting: 20,

  // `cleanup` takes what must be undone when the source stops, or fails to start.
  async open(cleanup) {
    const deviceId = localStorage.getItem("camera") ?? undefined;
    const wanted = { deviceId, facingMode: "user", width: 640, height: 480, frameRate: 30 };
    const stream = video.srcObject = await cleanup.media({ video: wanted });
    cleanup.add(() => { video.srcObject = null; });
    await video.play();
    await listCameras(stream.getVideoTracks()[0].getSettings().deviceId);
    return { begin: (link) => sendPictures(link, cleanup) };
  },

  show({ lips = [] }) {
    const [width, height] = [video.videoWidth, video.videoHeight], scale = Math.min(4 / width, 3 / height);
    const outline = [...lips.slice(0, 11), ...lips.slice(11).reverse()];
    const points = outline.map(([x, y]) => [2 + (x - 0.5) * width * scale, 1.5 + (y - 0.5) * height * scale]);
    $("lips").setAttribute("points", width ? points.join(" ") : "");
  },
};

async function listCameras(chosen) {
  const cameras = (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
  offer($("device"), cameras.map(({ deviceId, label }) => [deviceId, label]), chosen);
  $("device").parentElement.hidden = cameras.length < 2;
}

function sendPictures(link, cleanup) {
  const send = (milliseconds) => link.ready && link.send(message(milliseconds / 1000));
  let pending = video.requestVideoFrameCallback(function onFrame(now, { presentationTime }) {
    pending = video.requestVideoFrameCallback(onFrame);
    if (!document.hidden) send(presentationTime);
  });
  // A hidden tab gets no frame callbacks and slow timers, but a worker's timer goes on.
  const clock = new Worker(new URL("clock.js", import.meta.url));
  clock.onmessage = () => document.hidden && send(performance.now());
  cleanup.add(() => {
    video.cancelVideoFrameCallback(pending);
    clock.terminate();
    pen.reset();
  });
}

// toBlob would wait for the page to be idle, which adds tens of milliseconds.
function message(seconds) {
  const scale = Math.min(1, LONGEST_SIDE_PX / Math.max(video.videoWidth, video.videoHeight));
  const [width, height] = [video.videoWidth, video.videoHeight].map((side) => Math.round(scale * side));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  pen.drawImage(video, 0, 0, width, height);
  const picture = Uint8Array.fromBase64(canvas.toDataURL("image/jpeg", QUALITY).split(",")[1]);
  const bytes = new Uint8Array(8 + picture.length);
  new DataView(bytes.buffer).setFloat64(0, seconds, true);
  bytes.set(picture, 8);
  return bytes;
}
