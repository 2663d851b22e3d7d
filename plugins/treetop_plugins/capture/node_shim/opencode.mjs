// OpenCode is compiled with Bun, which ignores NODE_OPTIONS, so it loads the shim as a plugin.
import "./preload.cjs";

// OpenCode calls each export of a plugin to get its hooks. The shim needs none.
export const TreetopCapture = async () => ({});
