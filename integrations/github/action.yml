name: coder-tui
description: Verify a pull request, or carry out a task, with a verdict that is computed from checks that really ran.

inputs:
  task:
    description: What the agent should do. Without it, the action only verifies the change, and needs no key.
  base:
    description: What to verify against. The default is the pull request's base branch.
  check:
    description: Commands that must pass, one a line. The default is the checks that the project has.
  require-tests:
    description: With true, the step fails unless a test runs every changed statement.
    default: "false"
  model:
    description: The model for a task.
  max-cost:
    description: The most that a task may cost, in US dollars.
  arguments:
    description: More arguments for coder-tui, one a line, such as --effort=high.
  working-directory:
    description: The workspace.
    default: "."
  binary:
    description: A coder-tui binary or wheel. The default is the one on PATH, or else a build of this action's checkout.

outputs:
  status:
    description: completed, failed or blocked
    value: ${{ steps.run.outputs.status }}
  verdict:
    description: passed, preexisting_failures, failed or not_run
    value: ${{ steps.run.outputs.verdict }}
  report:
    description: The path of the report, as JSON
    value: ${{ steps.run.outputs.report }}
  patch:
    description: The path of a task's changes, for git apply. It is empty if nothing changed.
    value: ${{ steps.run.outputs.patch }}

# Inputs may hold text from a pull request or an issue, so they reach the script only as variables.
runs:
  using: composite
  steps:
    - name: Allow the namespaces that the full sandbox needs
      shell: bash
      run: |
        setting=kernel.apparmor_restrict_unprivileged_userns
        if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ] && [ "$(sysctl -n $setting 2>/dev/null)" = 1 ]; then
          sudo sysctl -w $setting=0
        fi
    - name: Run coder-tui
      id: run
      shell: bash
      run: python3 -I "$GITHUB_ACTION_PATH/run.py"
      env:
        CODER_INPUTS: ${{ toJSON(inputs) }}
