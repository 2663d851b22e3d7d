// Sends frames to treetop and receives its orders. shim_server/protocol.py describes the frames.
"use strict";

// These are taken at the start, because a program's tests may replace them with fakes.
const { writeSync } = require("node:fs");
const { setTimeout } = require("node:timers");
const now = Date.now;

const HEADER_BYTES = 5;
const MAX_PAYLOAD_BYTES = 2 ** 20;
const MAX_QUEUED_BYTES = 64 * 2 ** 20;
const MAX_BACKED_UP_LINKS = 1000;
const RETRY_MS = 10;
const EXIT_WAIT_MS = 500;

/** The links whose queues hold frames. */
const backedUp = new Set();
let queuedBytes = 0;
let isExitWatched = false;

/**
 * Owns one connection to treetop, and the frames that did not fit into its socket.
 *
 * It writes to the socket's file descriptor itself. A write that Node had queued would keep the
 * process alive for as long as treetop is frozen, and would be lost on `process.exit()`.
 */
class Link {
  #socket;
  #queue = [];
  #received = Buffer.alloc(0);
  #isEnding = false;
  #retryTimer = null;

  /** `onFrame` is given the letter and payload of each order. `onClose` is called at the end. */
  constructor(socketPath, onFrame = () => {}, onClose = () => {}) {
    // Programs that make no model call are spared the loading of this module.
    this.#socket = require("node:net").connect(socketPath);
    this.#socket.unref();
    this.#socket.on("connect", () => this.flush());
    this.#socket.on("data", (bytes) => this.#receive(bytes, onFrame));
    this.#socket.on("error", () => this.#close());
    this.#socket.on("close", () => {
      this.#close();
      onClose();
    });
  }

  /** Sends bytes, in as many frames as they need. This never waits and never throws. */
  send(letter, payload = Buffer.alloc(0)) {
    if (this.#socket.destroyed || this.#isEnding) return;
    if (queuedBytes + payload.length > MAX_QUEUED_BYTES || backedUp.size > MAX_BACKED_UP_LINKS) {
      this.#close();
      return;
    }
    let start = 0;
    do {
      const frame = encodeFrame(letter, payload.subarray(start, start + MAX_PAYLOAD_BYTES));
      this.#queue.push(frame);
      queuedBytes += frame.length;
      start += MAX_PAYLOAD_BYTES;
    } while (start < payload.length);
    this.flush();
  }

  sendJson(letter, value) {
    this.send(letter, Buffer.from(JSON.stringify(value)));
  }

  /** Closes the connection as soon as all its frames have been sent. */
  end() {
    this.#isEnding = true;
    this.flush();
  }

  /** Writes what the socket has room for, and tries the rest again later. */
  flush() {
    try {
      while (this.#queue.length > 0) this.#writeFirstFrame();
    } catch (error) {
      if (error.code === "EAGAIN" || this.#socket.connecting) {
        this.#retryLater();
      } else {
        this.#close();
      }
      return;
    }
    backedUp.delete(this);
    if (this.#isEnding) this.#close();
  }

  #writeFirstFrame() {
    const frame = this.#queue[0];
    const written = writeSync(this.#socket._handle.fd, frame);
    queuedBytes -= written;
    if (written === frame.length) {
      this.#queue.shift();
    } else {
      this.#queue[0] = frame.subarray(written);
    }
  }

  #retryLater() {
    backedUp.add(this);
    if (!isExitWatched) {
      isExitWatched = true;
      process.on("exit", flushBeforeExit);
    }
    this.#retryTimer ??= setTimeout(() => {
      this.#retryTimer = null;
      this.flush();
    }, RETRY_MS).unref();
  }

  #receive(bytes, onFrame) {
    this.#received = Buffer.concat([this.#received, bytes]);
    while (this.#received.length >= HEADER_BYTES) {
      const end = HEADER_BYTES + this.#received.readUInt32BE(1);
      if (this.#received.length < end) return;
      const letter = String.fromCharCode(this.#received[0]);
      const payload = this.#received.subarray(HEADER_BYTES, end);
      this.#received = this.#received.subarray(end);
      try {
        onFrame(letter, payload);
      } catch {
        this.#close();
      }
    }
  }

  #close() {
    for (const frame of this.#queue) queuedBytes -= frame.length;
    this.#queue = [];
    backedUp.delete(this);
    this.#socket.destroy();
  }
}

function encodeFrame(letter, payload) {
  const header = Buffer.alloc(HEADER_BYTES, letter);
  header.writeUInt32BE(payload.length, 1);
  return Buffer.concat([header, payload]);
}

/** Sends the last frames, which hold the last call's counts, for as long as treetop takes them. */
function flushBeforeExit() {
  let lastProgress = now();
  while (backedUp.size > 0 && now() - lastProgress < EXIT_WAIT_MS) {
    const queuedBefore = queuedBytes;
    for (const link of backedUp) link.flush();
    if (queuedBytes < queuedBefore) lastProgress = now();
    // The event loop has stopped, so this is the only way to sleep.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
}

module.exports = { Link };
