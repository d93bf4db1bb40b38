# Tests and coverage for pull requests, against the baseline that pushes save; set up for rocprofiler-sdk.
# Replace OWNER, put configs/rocprofiler-sdk.toml in the project as rocm-ci.toml, and add fork-comment.yml.
name: PR coverage

on:
  workflow_dispatch:
  push:
    paths:
      - projects/rocprofiler-sdk/**
      - "!projects/rocprofiler-sdk/CODEOWNERS"
      - "!projects/rocprofiler-sdk/source/docs/**"
      - "!projects/rocprofiler-sdk/**.md"
    # Pull requests can restore only the caches of their base branch and of the default branch.
    branches: [develop, main]
  pull_request:
    paths:
      - projects/rocprofiler-sdk/**
      - "!projects/rocprofiler-sdk/CODEOWNERS"
      - "!projects/rocprofiler-sdk/source/docs/**"
      - "!projects/rocprofiler-sdk/**.md"

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  # A push that is cancelled saves no baseline.
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  PROJECT: projects/rocprofiler-sdk
  GPU_TARGETS: gfx900 gfx906 gfx908 gfx90a gfx940 gfx941 gfx942 gfx950 gfx1030 gfx1100 gfx1101 gfx1102 gfx1201
  CC: gcc-11
  CXX: g++-11
  CMAKE_BUILD_TYPE: Release

jobs:
  coverage:
    runs-on: ${{ vars.GPU_RUNNER || 'rocprofiler-ubuntu-22' }}
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
        working-directory: ${{ env.PROJECT }}
    env:
      # In a container, the checkout belongs to another user.
      GIT_CONFIG_COUNT: "1"
      GIT_CONFIG_KEY_0: safe.directory
      GIT_CONFIG_VALUE_0: "*"
    steps:
      - uses: actions/checkout@v5
        with:
          sparse-checkout: ${{ env.PROJECT }}
          submodules: true
          # A pull request's merge commit has the base as its first parent.
          fetch-depth: 2
          # In a private repository, remove this: a sparse checkout fetches the base's files only for the diff.
          persist-credentials: false
      - uses: OWNER/rocm-ci-tools/scripts/action@v0.1.0

      - name: Install the project's dependencies
        run: |
          apt-get update
          apt-get install -y "$CXX" build-essential cmake python3-pip libdw-dev libsqlite3-dev
          python3 -m pip install --upgrade --user -r requirements.txt
          echo "$HOME/.local/bin" >>"$GITHUB_PATH"

      - name: Check the node, and remove ROCm's own copy of the project
        run: |
          rocm-detect --versions --require 'gpus>=1' --require 'rocm>=6.0'
          rocm=$(rocm-detect --print rocm-path)
          rm -rf "${rocm:?}"/{lib,lib/cmake,libexec,share}/*rocprofiler-sdk*

      - name: Configure and build
        id: build
        env:
          NAME: ${{ github.repository }}-${{ github.ref_name }}-codecov
        run: |
          ci-stages.sh --stages configure,build --name "$NAME" --site "$RUNNER_NAME" --build-jobs 16 \
            --gpu-targets "$GPU_TARGETS" -- -DROCPROFILER_BUILD_{CI,TESTS,SAMPLES,CODECOV}=ON \
            -DPython3_EXECUTABLE="$(command -v python3)"

      - name: Verify the labels before any GPU time is spent
        id: labels
        run: ctest-label-verify build >.codecov/run.jsonl

      # Otherwise the comment would go on saying that the last push passed.
      - name: Report a failed build or label check
        if: failure() && (steps.build.outcome == 'failure' || steps.labels.outcome == 'failure')
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: report-render .codecov/run.jsonl --quiet --own-status --github

      - name: Restore the baseline
        if: github.event_name == 'pull_request'
        uses: actions/cache/restore@v4
        with:
          path: ${{ env.PROJECT }}/baseline.jsonl.gz
          key: coverage-${{ github.event.pull_request.base.sha }}
          # A base commit that left the project alone had no run: take the latest that did.
          restore-keys: coverage-

      - name: Run every test once, and report
        timeout-minutes: 60
        uses: OWNER/rocm-ci-tools/scripts/action@v0.1.0
        with:
          working-directory: ${{ env.PROJECT }}
          build-dir: build
          base: ${{ github.event_name == 'pull_request' && 'baseline.jsonl.gz' || '' }}
          diff: ${{ github.event_name == 'pull_request' && 'HEAD^1' || '' }}

      - name: Pack the baseline
        if: github.event_name == 'push'
        run: gzip <.codecov/run.jsonl >baseline.jsonl.gz
      - name: Save the baseline
        if: github.event_name == 'push'
        uses: actions/cache/save@v4
        with:
          path: ${{ env.PROJECT }}/baseline.jsonl.gz
          key: coverage-${{ github.sha }}

      - name: Archive the reports and the stream
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: code-coverage-details
          path: ${{ env.PROJECT }}/.codecov
          include-hidden-files: true

      - name: Submit to CDash
        if: ${{ !cancelled() && vars.CDASH_URL != '' }}
        env:
          CDASH_URL: ${{ vars.CDASH_URL }}
          CDASH_TOKEN: ${{ secrets.CDASH_TOKEN }}
        run: ci-stages.sh --stages submit --submit-url "$CDASH_URL"
