- id: loadline
  name: loadline check
  description: Checks whether the LLM deployments that `args` names can start.
  language: python
  entry: loadline check
  types_or: [yaml, json]
  pass_filenames: false # a deployment may take its arguments from a ConfigMap in a file that did not change
