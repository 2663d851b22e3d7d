// Tells treetop about each step of one call, and carries out its orders.
"use strict";

const { clearTimeout, setTimeout } = require("node:timers");
const { Link } = require("./link.cjs");

// Only these headers leave the program. treetop names those that it reads, and no credential.
const REQUEST_HEADERS = (process.env.TREETOP_CAPTURE_HEADERS ?? "").split(",").filter(Boolean);
// `fetch` has decoded the response, so its content-encoding is left out.
const RESPONSE_HEADERS = REQUEST_HEADERS.filter((name) => name !== "content-encoding");

const ANSWER_WAIT_MS = 450;
// If the program kept the event loop busy all through the wait, the answer is there but unread.
const LAST_LOOK_MS = 50;
const PATIENCE_RETURNS_MS = 30_000;

/** After treetop has failed to answer, no call waits for it until this time, or its next answer. */
let impatientUntil = 0;

/** Owns the link to treetop for one call, and the means to hang that call up. */
class Call {
  /** The response that treetop wants the program to get in place of the upstream's, if any. */
  refusal = null;
  #link;
  #hangUp = new AbortController();
  #programSignal;
  #isRequestWhole = false;
  #stopWaiting;
  #answered = new Promise((resolve) => {
    this.#stopWaiting = resolve;
  });

  constructor(socketPath, { method, path, headers, signal }) {
    // AbortSignal.any holds its sources weakly, and a timeout that was collected would never fire.
    this.#programSignal = signal;
    /** This is aborted when either the program or treetop gives the call up. */
    this.signal = signal ? AbortSignal.any([signal, this.#hangUp.signal]) : this.#hangUp.signal;
    const onFrame = (letter, payload) => this.#obey(letter, payload);
    this.#link = new Link(socketPath, onFrame, this.#stopWaiting);
    const copied = pickHeaders(headers, REQUEST_HEADERS);
    this.#link.sendJson("B", { method, path, headers: copied, pid: process.pid, name: null });
  }

  requestChunk(bytes) {
    this.#link.send("Q", bytes);
  }

  requestEnded() {
    this.#isRequestWhole = true;
    this.#link.send("E");
  }

  /** Waits for treetop to allow or refuse the call, for half a second at the most. */
  async waitForAnswer() {
    if (performance.now() < impatientUntil) return;
    const giveUp = () => {
      // A request that is still being streamed is no fault of treetop's.
      if (this.#isRequestWhole) impatientUntil = performance.now() + PATIENCE_RETURNS_MS;
      this.#stopWaiting();
    };
    let timer = setTimeout(() => {
      timer = setTimeout(giveUp, LAST_LOOK_MS);
    }, ANSWER_WAIT_MS);
    await this.#answered;
    clearTimeout(timer);
  }

  responseBegan({ status, headers }) {
    this.#link.sendJson("H", { status, headers: pickHeaders(headers, RESPONSE_HEADERS) });
  }

  responseChunk(bytes) {
    this.#link.send("D", bytes);
  }

  /** Reports the end of the call. Only the first report counts. */
  end({ cancelled = false, error = null } = {}) {
    this.#link.sendJson("Z", { cancelled, error });
    this.#link.end();
  }

  /** Reports that `fetch`, or the reading of the response, threw this error. */
  fail(error) {
    if (this.#programSignal?.aborted || this.#hangUp.signal.aborted) {
      this.end({ cancelled: true });
    } else {
      // Every failure of the network is a TypeError, whose cause says more.
      this.end({ error: String(error?.cause?.code ?? error?.name ?? "Error") });
    }
  }

  #obey(letter, payload) {
    impatientUntil = 0;
    if (letter === "R") {
      const { status, headers, body } = JSON.parse(payload);
      this.refusal = new Response(body, { status, headers });
    }
    // A refusal that comes after the request has left cancels it.
    if (letter === "R" || letter === "X") {
      this.#hangUp.abort(new Error("treetop stopped this call"));
    }
    if ("GRX".includes(letter)) this.#stopWaiting();
  }
}

function pickHeaders(headers, names) {
  const present = names.filter((name) => headers.has(name));
  return Object.fromEntries(present.map((name) => [name, headers.get(name)]));
}

module.exports = { Call };
