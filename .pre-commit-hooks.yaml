- id: loadline
  name: loadline check
  description: Checks whether LLM deployments can start. Give `args` such as [--file, deploy, --trust-tags, --fail-on, risk].
  language: python
  entry: loadline check
  types_or: [yaml, json]
  pass_filenames: false # a deployment may take its arguments from a ConfigMap in a file that did not change
