keys:
  - {name: layer-host, roles: [probe], public_key: MCowBQYDK2VwAyEAaH8+JrzLSwfFqQahcnve6WWxF8/VRKkswTGJGncxh9o=}
