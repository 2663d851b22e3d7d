"""What tells a recorder to refuse or cancel calls, which it does only because the user asked.

`budget` holds the spending against `--budget`. `control` is the socket through which
`treetop stop` reaches a live recorder.
"""
