# cmake -DOUTPUT=x.cc -DFUNCTION=Name -DFILE=data -P Embed.cmake
file(READ "${FILE}" bytes HEX)
file(SIZE "${FILE}" size)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
file(WRITE "${OUTPUT}" "#include <string_view>
namespace agentbox {
std::string_view ${FUNCTION}() { return {\"${bytes}\", ${size}}; }
}
")
