keys:
  - {name: h100-node, roles: [probe], public_key: MCowBQYDK2VwAyEAXKr6wkMioMW8Nz/eygsio16OVAZ67elXAAzEXYcdbGI=}
capabilities: [9.0, 12.1]
