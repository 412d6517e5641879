keys:
  - {name: h100-node, roles: [probe], public_key: MCowBQYDK2VwAyEAXKr6wkMioMW8Nz/eygsio16OVAZ67elXAAzEXYcdbGI=}
  - {name: layer-host, roles: [probe], public_key: MCowBQYDK2VwAyEAaH8+JrzLSwfFqQahcnve6WWxF8/VRKkswTGJGncxh9o=}
capabilities: [9.0, 12.1]
