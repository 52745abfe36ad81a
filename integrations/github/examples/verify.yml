# Verifies each pull request, and marks the lines that no test runs. It needs no model and no key.
name: verify
on: pull_request
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      # Install the project's dependencies here, as its checks run without the network.
      - run: curl --fail --location --output "$RUNNER_TEMP/coder-tui" "$BINARY_URL"
        env:
          BINARY_URL: ${{ vars.CODER_TUI_BINARY_URL }}
      - uses: ./.github/actions/coder-tui
        with:
          binary: ${{ runner.temp }}/coder-tui
