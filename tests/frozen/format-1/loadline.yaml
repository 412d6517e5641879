keys:
  - {name: maintainer, roles: [author, maintainer], public_key: MCowBQYDK2VwAyEAKGkTq6JtDndeHcKrJdc2FAaFbHYSEfCszMt27EneE6c=}
  - {name: second, roles: [author], public_key: MCowBQYDK2VwAyEAL0Lo7NpyxJ/SoKnSJMTuQKPOPGOa6vEJvI3Ic09CRTk=}
  - {name: host, roles: [probe], public_key: MCowBQYDK2VwAyEAKLNoZie2/AxLx9rP2g5TpnPBTqDQ96hGjnq+1nDJ0vE=}
