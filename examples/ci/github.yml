# Goes in .github/workflows/. A pull request shows its plan; a merge plans, waits for
# the approval that the environment asks for, and applies exactly what was approved.
# The runner is on the managed machine, and may run trueup through sudo. Whoever can open a pull request
# can change this file in it, so keep the repository private, and that right to those who may be root there.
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
    if: github.event_name == 'pull_request'
    runs-on: self-hosted
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: sudo --preserve-env=GITHUB_WORKSPACE,GITHUB_STEP_SUMMARY trueup plan --no-exec --no-secrets --format github --report markdown=plan.md
      - if: ${{ !cancelled() }}
        run: gh pr comment "$NUMBER" --body-file plan.md
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}

  plan:
    if: github.event_name == 'push'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v5
      - run: sudo --preserve-env=GITHUB_WORKSPACE,GITHUB_STEP_SUMMARY trueup plan --out trueup.plan --format github --report html=plan.html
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
      - run: sudo --preserve-env=GITHUB_WORKSPACE,GITHUB_STEP_SUMMARY trueup apply --plan trueup.plan --lock-wait 10m --format github
