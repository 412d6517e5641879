# Add to .gitlab-ci.yml. The repository holds compose.yaml and loadline.yaml, and the evidence is in a shared ledger.
# Variables: EVIDENCE_REMOTE, a git remote that the job may push to, and LOADLINE_AUTHOR_KEY, protected.
loadline:
  stage: test
  image: $CI_REGISTRY_IMAGE/loadline:0.2.0
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    LOADLINE_LEDGER: $CI_PROJECT_DIR/.loadline
  script:
    - |
      loadline sync "$EVIDENCE_REMOTE" --pull
      status=0
      loadline check --file compose.yaml --record || status=$?
      loadline sync "$EVIDENCE_REMOTE"
      exit "$status"
