# Copy to .github/workflows/. The repository holds chart/, loadline.yaml and evidence/.
name: loadline
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    defaults:
      run:
        shell: bash # with pipefail, so that a chart that half renders is red
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.LOADLINE_REPOSITORY }}
          ref: ${{ vars.LOADLINE_COMMIT }}
          path: .tools/loadline
      - uses: ./.tools/loadline # with no `args` it only installs
      # A pull request need only be likely to start. What is merged must have been launched.
      # Until you have recorded launches, leave out --evidence and use `risk` for both.
      - name: Check what would be deployed
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
          FAIL_ON: ${{ github.event_name == 'pull_request' && 'risk' || 'unadmitted' }}
        run: |
          helm template chat chart | loadline check --file - --evidence evidence --trust-tags --fail-on "$FAIL_ON"
