// Node loads this file before the program, in every process and worker thread under
// `treetop capture`. That can be a Node of any age, so this file uses no recent syntax.
"use strict";

try {
  var socketPath = process.env.TREETOP_CAPTURE_SOCKET;
  var modelPaths = process.env.TREETOP_CAPTURE_PATHS;
  // Two installations of treetop can each preload their own copy of the shim.
  var loaded = Symbol.for("treetop.capture");
  if (socketPath && modelPaths && typeof fetch === "function" && !globalThis[loaded]) {
    Object.defineProperty(globalThis, loaded, { value: true });
    globalThis.fetch = require("./fetch.cjs").wrapFetch(fetch, socketPath, new RegExp(modelPaths));
  }
} catch (error) {
  // The program runs unwatched.
}
