# A stand-in for the loader's image, so that the example runs without one. A real runtime has a real digest.
runtimes:
  - name: nemotron-loader
    image_config: sha256:1111111111111111111111111111111111111111111111111111111111111111
