keys:
  - {name: cpu, roles: [probe], public_key: MCowBQYDK2VwAyEAm6T4pnkBCy3nf8aX9Ri9BvUosMZs333QcIwrSH4P6nA=}
