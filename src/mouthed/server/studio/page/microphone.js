// Runs on the audio thread, and hands over 16-bit samples 25 times a second.
registerProcessor("microphone", class extends AudioWorkletProcessor {
  block = new Int16Array(Math.round(sampleRate / 25));
  filled = 0;

  process([[samples]]) {
    for (const sample of samples ?? []) {
      this.block[this.filled++] = Math.max(-32768, Math.min(32767, Math.round(32768 * sample)));
      if (this.filled === this.block.length) {
        this.port.postMessage(this.block);
        this.filled = 0;
      }
    }
    return true;
  }
});
