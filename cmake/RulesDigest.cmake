# Writes OUTPUT, which defines ll_rules_digest as the SHA-256 over the rules and the record types of the tree ROOT.
file(GLOB_RECURSE files RELATIVE "${ROOT}" "${ROOT}/rules/*" "${ROOT}/receipts/*")
set(listing "")
foreach(name IN LISTS files)
  file(SHA256 "${ROOT}/${name}" digest)
  string(APPEND listing "${digest}  ${name}\n")
endforeach()
string(SHA256 digest "${listing}")
file(WRITE "${OUTPUT}" "#include \"rules/fold.h\"\nconst char ll_rules_digest[] = \"${digest}\";\n")
