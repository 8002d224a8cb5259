name: Agentbox merge check
description: Checks a pull request's commits against their receipts, under the target branch's merge policy.
inputs:
  approved:
    description: The commit that a person has approved, if any. It counts only if it is the pull request's last.
    default: ""
  policy:
    description: The merge policy's path in the target branch, if it is not .agentbox/merge.toml
    default: ""
  rerun:
    description: Whether to run the checks again, in a box; true or false
    default: "true"
  token:
    description: Reads the repository. Only the step that fetches has it.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Install abx
      shell: bash
      env:
        RERUN: ${{ inputs.rerun }}
      run: |
        if [[ $GITHUB_EVENT_NAME != pull_request_target ]]; then
          echo "::error::Run this action on pull_request_target, whose workflow a pull request cannot change."
          exit 2
        elif [[ $RERUN != true && $RERUN != false ]]; then
          echo "::error::The input rerun must be true or false."
          exit 2
        fi
        "$GITHUB_ACTION_PATH/../install.sh" >> "$GITHUB_PATH"

    - name: Fetch the commits and their receipts
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        REPOSITORY: ${{ github.event.pull_request.base.repo.clone_url }}
        FORK: ${{ github.event.pull_request.head.repo.clone_url }}
        TARGET: ${{ github.event.pull_request.base.ref }}
        HEAD: ${{ github.event.pull_request.head.sha }}
      run: |
        cd "$GITHUB_ACTION_PATH/.."
        ./with-token.sh "$GITHUB_SERVER_URL" x-access-token ./fetch.sh "$RUNNER_TEMP/merge-check"

    - name: Verify them
      shell: bash
      working-directory: ${{ runner.temp }}/merge-check
      env:
        HEAD: ${{ github.event.pull_request.head.sha }}
        APPROVED: ${{ inputs.approved }}
        POLICY: ${{ inputs.policy }}
        RERUN: ${{ inputs.rerun }}
      run: |
        flags=(--markdown)
        [[ -z $APPROVED ]] || flags+=("--approved=$APPROVED")
        [[ -z $POLICY ]] || flags+=("--policy=$POLICY")
        if [[ $RERUN == true ]]; then
          abx trust # These files are the target branch's.
          flags+=(--rerun)
        fi
        # The runner obeys lines such as ::add-mask::, and the pull request's code can print anything.
        resume=$(od -An -N16 -tx8 /dev/urandom | tr -d ' ')
        echo "::stop-commands::$resume"
        trap 'printf "\n::%s::\n" "$resume"' EXIT
        abx verify-range "$(git rev-parse HEAD)..$HEAD" "${flags[@]}" | tee -a "$GITHUB_STEP_SUMMARY"
