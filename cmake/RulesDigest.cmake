# Writes OUTPUT, which defines ll_rules_digest as the SHA-256 over the names and contents of FILES, below ROOT.
set(listing "")
foreach(name IN LISTS FILES)
  file(SHA256 "${ROOT}/${name}" digest)
  string(APPEND listing "${digest}  ${name}\n")
endforeach()
string(SHA256 digest "${listing}")
file(WRITE "${OUTPUT}" "#include \"rules/fold.h\"\nconst char ll_rules_digest[] = \"${digest}\";\n")
