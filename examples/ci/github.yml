# Goes in .github/workflows/. A pull request shows its plan; a merge plans, waits for
# the approval that the environment asks for, and applies exactly what was approved.
# The runner is on the managed machine, with trueup installed.
name: trueup
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
concurrency: trueup-${{ github.ref }}

jobs:
  review:
    # A state file can read files and the environment, so a fork's never runs here.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: trueup plan --no-exec --no-secrets --format github --report markdown=plan.md
      - if: ${{ !cancelled() }}
        run: gh pr comment "$NUMBER" --edit-last --create-if-none --body-file plan.md
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}

  plan:
    if: github.event_name == 'push'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v5
      - run: trueup plan --out trueup.plan --format github --report html=plan.html
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: |
            trueup.plan
            plan.html

  apply:
    needs: plan
    runs-on: self-hosted
    environment: production
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: plan
      - run: trueup apply --plan trueup.plan --lock-wait 10m --format github
