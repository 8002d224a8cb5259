# cmake -DOUTPUT=x.cc -DFUNCTION=Name -DFILE=data -P Embed.cmake
function(literal file)
  file(READ "${file}" bytes HEX)
  file(SIZE "${file}" size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  set(literal "{\"${bytes}\", ${size}}" PARENT_SCOPE)
endfunction()

if(IS_DIRECTORY "${FILE}")
  set(parameter "std::string_view name")
  file(GLOB names RELATIVE "${FILE}" "${FILE}/*")
  list(FILTER names EXCLUDE REGEX "\\.(ts|json)$")  # Those are for the checkers.
  foreach(name IN LISTS names)
    literal("${FILE}/${name}")
    string(APPEND cases "if (name == \"${name}\") return ${literal};\n")
  endforeach()
  set(literal "{}")
else()
  literal("${FILE}")
endif()
file(WRITE "${OUTPUT}" "#include <string_view>
namespace agentbox {
std::string_view ${FUNCTION}(${parameter}) { ${cases}return ${literal}; }
}
")
