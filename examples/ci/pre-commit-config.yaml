# Add to .pre-commit-config.yaml, with the URL of Loadline's repository and a commit of it. The manifests are in deploy/.
# pre-commit builds Loadline once with pip, which needs the packages that `./dev setup` installs.
# For an image whose tag names no release, add `--runtime, vllm@VERSION` to args.
repos:
  - repo: LOADLINE_REPOSITORY
    rev: LOADLINE_COMMIT
    hooks:
      - id: loadline
        args: [--file, deploy, --trust-tags, --fail-on, risk]
        files: ^deploy/
        # language: system # uses the loadline that you installed from a wheel, and builds nothing
