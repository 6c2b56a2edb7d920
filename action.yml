name: Preflight
description: Check a Terraform plan of an EKS cluster, or wait until a Kubernetes cluster works, and name the root cause if it does not.
branding:
  icon: check-circle
  color: green

inputs:
  command:
    description: plan, wait or diagnose.
    required: true
  plan:
    description: For plan, the file that terraform show -json wrote, relative to working-directory.
    required: false
  arguments:
    description: Further arguments, one on each line, such as --timeout=10m. No shell reads them.
    required: false
  working-directory:
    description: Where to run. For plan, the root module's directory.
    required: false
    default: .

outputs:
  status:
    description: healthy, unhealthy or unknown. The step fails unless it is healthy.
    value: ${{ steps.run.outputs.status }}
  report:
    description: Path of the report in Markdown, which is also added to the job's summary.
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "hash=$(find main.go go.mod go.sum CHANGELOG.md internal -type f | LC_ALL=C sort | git hash-object --stdin-paths | git hash-object --stdin)" >>"$GITHUB_OUTPUT"
        echo "go=$(sed -n 's/^go \([0-9]*\.[0-9]*\).*/\1/p' go.mod)" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/preflight-bin
        key: preflight-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/setup-go@v5
      with:
        go-version: ${{ steps.source.outputs.go }}
        cache: false
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        scripts/build.sh "$(scripts/version.sh)" "$RUNNER_TEMP/preflight-bin/preflight"
    # Saved before the check, which may fail the job.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/preflight-bin
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
      run: |
        "$GITHUB_ACTION_PATH/scripts/action.sh" "$RUNNER_TEMP/preflight-bin/preflight"
