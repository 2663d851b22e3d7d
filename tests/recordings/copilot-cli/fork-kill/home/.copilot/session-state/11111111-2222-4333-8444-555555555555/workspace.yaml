id: 11111111-2222-4333-8444-555555555555
cwd: /home/dev/shop
git_root: /home/dev/shop
branch: main
client_name: github/cli
name: '[job:root] Review the shop.'
user_named: false
summary_count: 1
fork_count: 1
created_at: 2026-12-31T00:16:27.238Z
updated_at: 2026-12-31T00:16:31.021Z
