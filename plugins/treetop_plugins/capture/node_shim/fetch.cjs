// Wraps `fetch`, so that treetop gets a copy of each model call that the program makes.
"use strict";

const { Call } = require("./call.cjs");
const { Link } = require("./link.cjs");
const { describeModelCall, sendCopy, splitRequest } = require("./request.cjs");
const { copyResponse } = require("./response.cjs");

/** Returns a function that acts as `realFetch` does, and has its name and properties. */
function wrapFetch(realFetch, socketPath, modelPaths) {
  const apply = (_target, receiver, args) => {
    const started = startCall(args[0], args[1], socketPath, modelPaths);
    if (started === null) return Reflect.apply(realFetch, receiver, args);
    return fetchAndCopy(realFetch, started);
  };
  return new Proxy(realFetch, { apply });
}

/** Tells treetop of a model call. Returns null for a request that is to be left alone. */
function startCall(input, init, socketPath, modelPaths) {
  let call = null;
  try {
    const description = describeModelCall(input, init, modelPaths);
    if (description === null) return null;
    if (typeof AbortSignal.any !== "function") {
      complain(socketPath);
      return null;
    }
    call = new Call(socketPath, description);
    return { call, request: splitRequest(input, init) };
  } catch {
    // If the arguments are at fault, `fetch` itself gives the program the usual error.
    call?.end({ cancelled: true });
    return null;
  }
}

async function fetchAndCopy(realFetch, { call, request }) {
  // If the body's stream fails, then so does `fetch`, which is how the program hears of it.
  sendCopy(request.copy, call).catch(() => {});
  await call.waitForAnswer();
  let response;
  try {
    // A refusal has aborted the signal, so `fetch` sends nothing and releases the body.
    response = await realFetch(request.input, { ...request.options, signal: call.signal });
  } catch (error) {
    call.fail(error);
    if (call.refusal !== null) return call.refusal;
    throw error;
  }
  try {
    return copyResponse(response, call);
  } catch {
    // Some other wrapper of `fetch` has returned a response that has no web stream.
    call.end({ error: "UnreadableResponse" });
    return response;
  }
}

function complain(socketPath) {
  const link = new Link(socketPath);
  link.sendJson("W", { library: "fetch in Node", version: process.version });
  link.end();
}

module.exports = { wrapFetch };
