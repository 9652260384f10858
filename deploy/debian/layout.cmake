# CPack runs this on the staged files, to put some of them where Debian wants them.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
set(root "${CPACK_TEMPORARY_DIRECTORY}/main")
set(share "${root}/usr/share")

file(RENAME "${share}/flyball/etc" "${root}/etc")
file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
file(RENAME "${share}/doc/flyball/LICENSE" "${share}/doc/flyball/copyright")
file(GLOB pages "${share}/man/man1/*.1")
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
