# Writes the file INPUT as the C source OUTPUT, which defines the ll_span SYMBOL.
file(READ "${INPUT}" hex HEX)
string(REGEX REPLACE "(................................)" "\\1\n" hex "${hex}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${hex}")
file(WRITE "${OUTPUT}"
  "#include \"base/embedded.h\"\n"
  "static const unsigned char bytes[] = {\n${bytes}0};\n"
  "LL_EMBEDDED(${SYMBOL});\n"
  "const ll_span ${SYMBOL} = {(const char *)bytes, sizeof bytes - 1};\n")
