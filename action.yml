name: Loadline
description: Installs Loadline, and checks whether the LLM deployments in a repository can start.
inputs:
  args:
    description: >-
      The arguments of `loadline check`, between spaces and without quotes, such as
      `--file manifests --trust-tags --fail-on risk`. With none, it only installs.
  wheel:
    description: The path or URL of a wheel from `./dev wheel`. With none, it builds this commit, which takes an Ubuntu runner.
runs:
  using: composite
  steps:
    - name: Install Loadline
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
      run: |
        [ -n "$WHEEL" ] || "$GITHUB_ACTION_PATH/dev" setup
        python3 -m pip install --upgrade --target "$RUNNER_TEMP/loadline" "${WHEEL:-$GITHUB_ACTION_PATH}"
        echo "$RUNNER_TEMP/loadline/bin" >>"$GITHUB_PATH"
    - name: Check
      if: inputs.args != ''
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
      run: |
        read -ra words <<<"${ARGS//$'\n'/ }"
        loadline check "${words[@]}"
