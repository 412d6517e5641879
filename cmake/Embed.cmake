# Embeds every file below FOLDER in TARGET. base/embedded.h says how the symbols are named.
function(ll_embed target folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/*")
  list(FILTER files EXCLUDE REGEX "(^|/)(\\.|__pycache__)")
  foreach(name IN LISTS files)
    string(MAKE_C_IDENTIFIER "ll_data_${name}" symbol)
    set(source "${CMAKE_BINARY_DIR}/embedded/${symbol}.c")
    add_custom_command(
      OUTPUT "${source}"
      COMMAND "${CMAKE_COMMAND}" "-DINPUT=${folder}/${name}" "-DOUTPUT=${source}" "-DSYMBOL=${symbol}"
              -P "${PROJECT_SOURCE_DIR}/cmake/EmbedFile.cmake"
      DEPENDS "${folder}/${name}" "${PROJECT_SOURCE_DIR}/cmake/EmbedFile.cmake"
      VERBATIM)
    target_sources(${target} PRIVATE "${source}")
  endforeach()
endfunction()

# Lists the Python files of BELOW, a subfolder of the embedded FOLDER, for LL_EMBEDDED_FOLDER.
function(ll_embed_listing target folder below)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${folder}/${below}" "${folder}/${below}/*.py")
  set(text "#include \"base/embedded.h\"\n")
  foreach(name IN LISTS files)
    string(MAKE_C_IDENTIFIER "ll_data_${below}/${name}" symbol)
    string(APPEND text "LL_EMBEDDED(${symbol});\n")
    string(APPEND entries "{\"${name}\", &${symbol}},\n")
  endforeach()
  set(source "${CMAKE_BINARY_DIR}/embedded/ll_data_${below}.c")
  file(CONFIGURE OUTPUT "${source}" CONTENT "${text}const ll_embedded_file ll_data_${below}[] = {\n${entries}{0}};\n")
  target_sources(${target} PRIVATE "${source}")
endfunction()
