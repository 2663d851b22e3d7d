// Runs scenarios against a mock upstream, and prints what the program saw as JSON.
// Usage: node client.cjs SCENARIO[,SCENARIO...] URL BODY
"use strict";

const { execFileSync } = require("node:child_process");
const { once } = require("node:events");
const { Readable } = require("node:stream");
const { setTimeout: sleep } = require("node:timers/promises");
const { Worker, isMainThread, parentPort } = require("node:worker_threads");

const [scenarioList, url, body] = process.argv.slice(2);
const headers = { "Content-Type": "application/json", Authorization: "Bearer made-up-key" };
const init = { method: "POST", headers, body };

const post = (options = {}) => fetch(url, { ...init, ...options });
// The mock upstream reads only bodies of a stated length.
const sized = { ...init, headers: { ...headers, "Content-Length": Buffer.byteLength(body) } };
const postStream = (stream) => fetch(url, { ...sized, body: stream, duplex: "half" });
const bodyInTwo = () => [body.slice(0, 9), body.slice(9)].map((part) => Buffer.from(part));

async function describe(pendingResponse) {
  const response = await pendingResponse;
  const { url, redirected, type, status, statusText, ok } = response;
  return {
    fields: { url, redirected, type, status, statusText, ok },
    headers: [...response.headers],
    headersError: await errorOf(async () => response.headers.set("a", "b")),
    isResponse: response instanceof Response,
    text: await response.text(),
    bodyUsed: response.bodyUsed,
  };
}

async function errorOf(action) {
  try {
    await action();
    return null;
  } catch (error) {
    return [error.name, error.message, error.cause?.code];
  }
}

async function readFirstChunk(options) {
  const reader = (await post(options)).body.getReader();
  await reader.read();
  return reader;
}

async function readToEnd(reader) {
  while (!(await reader.read()).done);
}

const scenarios = {
  string: () => describe(post()),
  urlObject: () => describe(fetch(new URL(url), { ...init, headers: new Headers(headers) })),
  request: () => describe(fetch(new Request(url, { ...init, referrer: `${url}/page` }))),
  requestAndOptions: () => describe(fetch(new Request(url, init), { headers: { "X-More": "1" } })),
  requestAsOptions: () => describe(fetch(url, new Request(url, sized))),
  bytes: () => describe(post({ body: Buffer.from(body) })),
  arrayBuffer: () => describe(post({ body: new TextEncoder().encode(body).buffer })),
  blob: () => describe(post({ body: new Blob([body]) })),
  webStream: () => describe(postStream(Readable.toWeb(Readable.from(bodyInTwo())))),
  nodeStream: () => describe(postStream(Readable.from(bodyInTwo()))),

  argumentsChangedAfterwards() {
    const options = { ...init, headers: { ...headers }, body: Buffer.from(body) };
    const response = fetch(url, options);
    options.headers.Authorization = "changed";
    options.body.fill(0);
    return describe(response);
  },

  async clone() {
    const response = await post();
    const clone = response.clone();
    return [await describe(clone.clone()), await describe(clone), await describe(response)];
  },

  async ownBuffer() {
    // The `fetch` of Node 18 has no byte streams.
    if (process.version.startsWith("v18.")) return describe(post());
    const reader = (await post()).body.getReader({ mode: "byob" });
    let length = 0;
    for (;;) {
      const { done, value } = await reader.read(new Uint8Array(100));
      if (done) return length;
      length += value.length;
    }
  },

  async worker() {
    const worker = new Worker(__filename, { argv: ["string", url, body] });
    const [result] = await once(worker, "message");
    return result;
  },

  async child() {
    return JSON.parse(execFileSync(process.execPath, [__filename, "string", url, body]));
  },

  async abort() {
    const controller = new AbortController();
    const reader = await readFirstChunk({ signal: controller.signal });
    controller.abort();
    return errorOf(() => readToEnd(reader));
  },

  async cancel() {
    const reader = await readFirstChunk();
    await reader.cancel();
    return reader.read();
  },

  abortedAlready: () => errorOf(() => post({ signal: AbortSignal.abort() })),
  failure: () => errorOf(() => describe(post())),

  async badArguments() {
    const used = new Request(url, init);
    await used.text();
    return [
      await errorOf(() => fetch()),
      await errorOf(() => fetch("not a URL")),
      await errorOf(() => fetch(used)),
      await errorOf(() => post({ signal: "no signal" })),
      await errorOf(() => post({ headers: { "bad name": "1" } })),
    ];
  },

  async slowReader() {
    const reader = await readFirstChunk();
    await sleep(500);
    await reader.cancel();
    return null;
  },

  async neverRead() {
    const response = await post();
    await once(process.stdin.resume(), "end");
    return response.status;
  },

  async exitAtOnce() {
    await (await post()).text();
    process.exit(0);
  },

  /** Makes calls one after the other, and gives the status and length of each, or its error. */
  async threeCalls() {
    const results = [];
    for (let count = 0; count < 3; count++) {
      try {
        const response = await post();
        results.push([response.status, (await response.text()).length]);
      } catch (error) {
        results.push(error.message);
      }
    }
    return results;
  },
};

/** Returns the result of a single scenario, or those of several under their names. */
async function runScenarios(names) {
  const results = {};
  for (const name of names) results[name] = await scenarios[name]();
  return names.length === 1 ? results[names[0]] : results;
}

runScenarios(scenarioList.split(",")).then((result) => {
  if (isMainThread) {
    console.log(JSON.stringify(result));
  } else {
    parentPort.postMessage(result);
  }
});
