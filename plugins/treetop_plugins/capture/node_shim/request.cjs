// Reads the arguments of `fetch`, and copies the request's body without changing what is sent.
"use strict";

/** Returns the method, path, headers and signal of a model call, or null for any other request. */
function describeModelCall(input, init, modelPaths) {
  const request = input instanceof Request ? input : null;
  const url = new URL(request?.url ?? input);
  const path = url.pathname;
  const method = String(init?.method ?? request?.method ?? "GET").toUpperCase();
  const isModelPath = modelPaths.test(path);
  if (!isModelPath && !path.endsWith("/messages")) return null;
  if (!url.protocol.startsWith("http") || !isCopyable(init?.body)) return null;
  // Reading the headers from an iterator would leave none for `fetch`.
  if (typeof init?.headers?.next === "function") return null;

  const headers = new Headers(init?.headers ?? request?.headers);
  // A gateway can serve Anthropic's `/messages` under any prefix.
  if (!isModelPath && !headers.has("anthropic-version")) return null;
  const signal = init?.signal === undefined ? request?.signal : init.signal;
  if (signal?.aborted) return null;
  return { method, path, headers, signal };
}

/**
 * Returns the `input` and `options` to give to `fetch`, and a `copy` of the body.
 *
 * `fetch` reads its arguments at once, so a program is free to change them afterwards. The shim
 * calls it a moment later, and therefore keeps its own copy of whatever can be changed.
 */
function splitRequest(input, init) {
  const options = {};
  // Unlike a spread, this also finds inherited options, as when `init` is itself a Request.
  for (const name in init) options[name] = init[name];
  if (options.headers) options.headers = copyHeaders(options.headers);

  if (options.body != null) {
    const [sent, copy] = splitBody(options.body);
    options.body = sent;
    return { input: input instanceof Request ? input : String(input), options, copy };
  }
  if (input instanceof Request) {
    const request = new Request(input);
    if (Object.keys(options).length === 0) {
      // Any option, such as the shim's signal, makes `fetch` forget these two.
      options.referrer = request.referrer;
      options.referrerPolicy = request.referrerPolicy;
    }
    return { input: request, options, copy: request.clone().body };
  }
  return { input: String(input), options, copy: null };
}

/** Returns the body to send, and its copy as bytes or as a stream. */
function splitBody(body) {
  if (typeof body === "string") return [body, Buffer.from(body)];
  if (body instanceof Blob) return [body, body.stream()];
  if (body instanceof ArrayBuffer) return splitBody(new Uint8Array(body));
  if (ArrayBuffer.isView(body)) {
    const bytes = new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
    return [bytes, bytes];
  }
  // A Response turns any async iterable, such as a Node stream, into a web stream.
  return new Response(body).body.tee();
}

function copyHeaders(headers) {
  if (headers instanceof Headers) return new Headers(headers);
  return Symbol.iterator in headers ? Array.from(headers) : { ...headers };
}

/** Forms are not copyable. They are uploads, or meant for some other API. */
function isCopyable(body) {
  if (body == null || typeof body === "string" || ArrayBuffer.isView(body)) return true;
  return body instanceof ArrayBuffer || body instanceof Blob || Symbol.asyncIterator in body;
}

/** Gives the copy of a body to the call. Bytes are given at once, and a stream as it comes. */
async function sendCopy(copy, call) {
  if (copy instanceof Uint8Array) {
    call.requestChunk(copy);
  } else if (copy !== null) {
    const sink = new WritableStream({ write: (chunk) => call.requestChunk(Buffer.from(chunk)) });
    // When the call is given up, the signal lets go of our branch of the program's stream.
    await copy.pipeTo(sink, { signal: call.signal });
  }
  call.requestEnded();
}

module.exports = { describeModelCall, sendCopy, splitRequest };
