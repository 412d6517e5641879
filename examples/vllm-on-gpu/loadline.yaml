keys:
  - {name: h200, roles: [probe], public_key: MCowBQYDK2VwAyEAjO56i7hCjjjU6rBi2geMX6tHxpae19FoxTSJzPZ5g14=}
  - {name: h100, roles: [probe], public_key: MCowBQYDK2VwAyEA5RbkM2I4nFJj1NuGyfbnq21sj/cJPBIe/ajLZmwAcxM=}
  - {name: h100-named-files, roles: [probe], public_key: MCowBQYDK2VwAyEAky14sxepWPKLLGLmZOJgN/rIzJdTj94yDSmG5doTrik=}
