"""The wrapper that `treetop capture` and `treetop run` share.

Each command takes the `options`, and passes a `watcher.Watcher` of its own to
`session.run_wrapped`. Only `options` is light enough to import at start-up.
"""
