# A fork's pull request has a read-only token, so this workflow posts its comment afterwards.
# It checks nothing out and runs none of the fork's code: the stream is only read. Replace OWNER.
name: Fork comment

on:
  workflow_run:
    workflows: [PR coverage]
    types: [completed]

permissions:
  actions: read
  pull-requests: write

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.conclusion != 'cancelled' &&
      github.event.workflow_run.head_repository.full_name != github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: OWNER/rocm-ci-tools/scripts/action@v0.1.0
      - uses: actions/download-artifact@v5
        with:
          name: code-coverage-details
          path: fork
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Post the comment
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          number=$(find-pull-request.sh)
          [[ -z $number ]] || report-render fork/run.jsonl --untrusted --own-status --github --pr "$number"
