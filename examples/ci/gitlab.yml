# The merge check on GitLab. A merge request can change its own project's .gitlab-ci.yml, so keep this file in another
# project, and follow docs/ci.md.

.merge-check:
  image: buildpack-deps:bookworm # Debian 12, with git. Your checks' tools must be in it too.
  tags: [saas-linux-medium-amd64] # These runners are privileged, so boxes can start.
  # Nothing comes from other jobs: no artifacts, variables, cache or default scripts.
  needs: []
  cache: []
  inherit:
    default: false
    variables: false
  variables:
    GIT_STRATEGY: none # The runner would check out the merge request's files.
    LIBAGENTBOX_PROJECT: YOUR-GROUP/libagentbox # Your copy, on this server
    LIBAGENTBOX_COMMIT: COMMIT # The full id of one of its commits
  script:
    - |
      set -eo pipefail
      work=$(mktemp -d)
      git init --quiet "$work/libagentbox"
      cd "$work/libagentbox"
      git -c "credential.$CI_SERVER_URL.helper"='!echo username=gitlab-ci-token; echo "password=$CI_JOB_TOKEN"; :' \
        fetch --quiet --depth 1 "$CI_SERVER_URL/$LIBAGENTBOX_PROJECT.git" "$LIBAGENTBOX_COMMIT"
      git checkout --quiet --detach FETCH_HEAD
      PATH=$(examples/ci/install.sh):$PATH
    # The default branch decides, whatever the target is: an author can change the target after a pipeline has passed.
    - |
      head=${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}
      TOKEN=$CI_JOB_TOKEN TARGET=$CI_DEFAULT_BRANCH HEAD=$head \
        REPOSITORY=$CI_MERGE_REQUEST_PROJECT_URL.git FORK=$CI_MERGE_REQUEST_SOURCE_PROJECT_URL.git \
        examples/ci/with-token.sh "$CI_SERVER_URL" gitlab-ci-token examples/ci/fetch.sh "$work/target"
    # The job's variables hold its token, so abx gets none of them.
    - |
      cd "$work/target"
      flags=(--markdown --rerun)
      if [[ $CI_JOB_NAME == approved-merge-check ]]; then flags+=("--approved=$head"); fi
      env -i PATH="$PATH" HOME="$HOME" abx trust
      env -i PATH="$PATH" HOME="$HOME" abx verify-range "$(git rev-parse HEAD)..$head" "${flags[@]}" |
        tee "$CI_PROJECT_DIR/merge-check.md"
  artifacts:
    when: always
    expose_as: Merge check
    paths: [merge-check.md]

merge-check:
  extends: .merge-check
  rules:
    - if: $CI_MERGE_REQUEST_LABELS =~ /(^|,)needs-approval(,|$)/
      when: never
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"

# The label only asks. The pipeline then waits for a person to start this job, which approves that pipeline's commit.
# Protect the environment, to say who may.
approved-merge-check:
  extends: .merge-check
  environment: merge-approval
  rules:
    - if: $CI_MERGE_REQUEST_LABELS =~ /(^|,)needs-approval(,|$)/
      when: manual
      allow_failure: false
