# What goes in a wheel, beside python/loadline. The programs are its scripts, so no Python starts in front of them.
install(TARGETS ${programs} DESTINATION "${SKBUILD_SCRIPTS_DIR}")
add_dependencies(programs loadline-shared)
install(TARGETS loadline-shared DESTINATION loadline)

set(licences "${SKBUILD_METADATA_DIR}/licenses/bundled")
if(LOADLINE_SYSROOT) # which has the licences of all but CUDA's runtime
  install(DIRECTORY "${LOADLINE_SYSROOT}/licenses/" DESTINATION "${licences}")
  list(FILTER statically_linked INCLUDE REGEX cudart)
endif()
ll_install_notices("${licences}" ${statically_linked})
if(LOADLINE_SYSROOT AND missing_notices)
  message(FATAL_ERROR "A wheel for others must hold the licence of CUDA's runtime. Give ${missing_notices}")
endif()
