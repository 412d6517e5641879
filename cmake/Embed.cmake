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
