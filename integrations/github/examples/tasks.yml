# Carries out several tasks at once, each on a machine of its own, and keeps each one's patch and report.
name: tasks
on:
  workflow_dispatch:
    inputs:
      tasks:
        description: The tasks, as a JSON list of strings
        required: true
permissions:
  contents: read
jobs:
  task:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        task: ${{ fromJSON(inputs.tasks) }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # Install the project's dependencies here, as its checks run without the network.
      - run: curl --fail --location --output "$RUNNER_TEMP/coder-tui" "$BINARY_URL"
        env:
          BINARY_URL: ${{ vars.CODER_TUI_BINARY_URL }}
      - id: agent
        uses: ./.github/actions/coder-tui
        with:
          binary: ${{ runner.temp }}/coder-tui
          task: ${{ matrix.task }}
          max-cost: 2
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - if: ${{ !cancelled() && steps.agent.outputs.report }}
        uses: actions/upload-artifact@v4
        with:
          name: task-${{ strategy.job-index }}-${{ steps.agent.outputs.verdict }}
          path: |
            ${{ steps.agent.outputs.patch }}
            ${{ steps.agent.outputs.report }}
