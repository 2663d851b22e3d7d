// Makes a Response that acts as the upstream's does, while its body is copied to treetop.
//
// `response.clone()` cannot do this: a clone that is being read removes all back-pressure, and
// keeps the connection open after the program has cancelled the body.
"use strict";

// Reading this far ahead of the program ends a short call whose body the program never reads.
const READ_AHEAD_BYTES = 64 * 1024;
const MAX_STATUS = 599;

/** Returns the response to give to the program. */
function copyResponse(response, call) {
  call.responseBegan(response);
  if (!response.body) {
    call.end();
    return response;
  }
  const body = asFetchedBody(copyingStream(response.body, call), call.signal);
  // A server can send a status that the constructor refuses.
  const status = Math.min(response.status, MAX_STATUS);
  return disguise(new Response(body, { status, headers: response.headers }), response);
}

/** Returns a stream of the source's chunks, which tells the call about each, and about the end. */
function copyingStream(source, call) {
  const reader = source.getReader();
  // This hears of a failure even while nobody is reading.
  reader.closed.catch((error) => call.fail(error));
  const pull = async (controller) => {
    const { done, value } = await reader.read();
    if (done) {
      call.end();
      controller.close();
    } else {
      call.responseChunk(value);
      controller.enqueue(value);
    }
  };
  const cancel = (reason) => {
    call.end({ cancelled: true });
    return reader.cancel(reason);
  };
  const strategy = new ByteLengthQueuingStrategy({ highWaterMark: READ_AHEAD_BYTES });
  return new ReadableStream({ pull, cancel }, strategy);
}

/** Returns a byte stream like that of `fetch`, which fails after an abort even if chunks wait. */
function asFetchedBody(source, signal) {
  const reader = source.getReader();
  const pull = async (controller) => {
    signal.throwIfAborted();
    const { done, value } = await reader.read();
    if (done) {
      controller.close();
      // A reader that brought its own buffer waits until it gets that back.
      controller.byobRequest?.respond(0);
    } else if (value.length === 0) {
      await pull(controller);
    } else {
      // A byte stream takes over a chunk's memory, which other chunks may share.
      controller.enqueue(new Uint8Array(value));
    }
  };
  return new ReadableStream({ type: "bytes", pull, cancel: (reason) => reader.cancel(reason) });
}

/** Gives a response, and its clones, the properties that the constructor cannot set or refuses. */
function disguise(response, original) {
  for (const name of ["url", "redirected", "type", "status", "statusText", "ok", "headers"]) {
    Object.defineProperty(response, name, { value: original[name], configurable: true });
  }
  const cloneUndisguised = response.clone.bind(response);
  const clone = () => disguise(cloneUndisguised(), original);
  Object.defineProperty(response, "clone", { value: clone, configurable: true, writable: true });
  return response;
}

module.exports = { copyResponse };
