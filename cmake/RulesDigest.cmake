# Writes OUTPUT, which defines ll_rules_digest as the SHA-256 over every file below FOLDER, with their names.
file(GLOB_RECURSE files RELATIVE "${FOLDER}" "${FOLDER}/*")
set(listing "")
foreach(name IN LISTS files)
  file(SHA256 "${FOLDER}/${name}" digest)
  string(APPEND listing "${digest}  ${name}\n")
endforeach()
string(SHA256 digest "${listing}")
file(WRITE "${OUTPUT}" "#include \"rules/fold.h\"\nconst char ll_rules_digest[] = \"${digest}\";\n")
