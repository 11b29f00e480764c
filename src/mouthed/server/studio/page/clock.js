// Runs in a worker, and ticks at a webcam's rate.
setInterval(() => postMessage(null), 1000 / 30);
