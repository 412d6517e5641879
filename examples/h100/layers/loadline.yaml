keys:
  - {name: layer-host, roles: [probe], public_key: MCowBQYDK2VwAyEA6230I1LNxeXyt1p4FWeT9p7pPJPGnaWLy6jXKesB8jU=}
