# Add to .pre-commit-config.yaml, with the URL of Loadline's repository and a commit of it. The manifests are in deploy/.
repos:
  - repo: LOADLINE_REPOSITORY
    rev: LOADLINE_COMMIT
    hooks:
      - id: loadline
        args: [--file, deploy, --trust-tags, --fail-on, refusal]
        files: ^deploy/
        # language: system # uses the loadline that you installed from a wheel, and builds nothing
