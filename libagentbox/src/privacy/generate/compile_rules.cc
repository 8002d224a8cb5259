// Build step: compile_rules OUTPUT.cc RULES.toml... defines what privacy/rules.h declares.

#include <hs.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <toml++/toml.h>

namespace {

// A token starts after anything but a letter or digit, or after an escape that ends in one.
constexpr std::string_view kBoundary = R"((?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2}|\[[0-9;]*m))";

std::string Literal(std::string_view bytes) {
  std::string text = "{\"";
  for (size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<unsigned char>(bytes[i]);
    text += '\\';
    for (const int shift : {6, 3, 0}) text += static_cast<char>('0' + ((byte >> shift) & 7));
    if (i % 64 == 63) text += "\"\n\"";
  }
  return text + "\", " + std::to_string(bytes.size()) + "}";
}

std::string CompileTriggers(const std::vector<std::string>& triggers) {
  std::vector<const char*> expressions;
  std::vector<unsigned> ids;
  for (size_t id = 0; id < triggers.size(); ++id) {
    if (triggers[id].empty()) continue;
    ids.push_back(static_cast<unsigned>(id));
    expressions.push_back(triggers[id].c_str());
  }
  // No CPU features are assumed: the library may run on another machine than the one it was built
  // on.
  const hs_platform_info_t any_cpu{};
  hs_database_t* database = nullptr;
  hs_compile_error_t* error = nullptr;
  if (hs_compile_multi(expressions.data(), nullptr, ids.data(), static_cast<unsigned>(ids.size()),
                       HS_MODE_BLOCK, &any_cpu, &database, &error) != HS_SUCCESS) {
    const bool located = error->expression >= 0;
    throw std::runtime_error(
        (located ? std::string(expressions[static_cast<size_t>(error->expression)]) : "") + ": " +
        error->message);
  }
  char* bytes = nullptr;
  size_t size = 0;
  if (hs_serialize_database(database, &bytes, &size) != HS_SUCCESS) {
    throw std::runtime_error("cannot serialise the trigger database");
  }
  std::string serialised(bytes, size);
  std::free(bytes);
  hs_free_database(database);
  return serialised;
}

void Generate(const char* output, std::span<char*> inputs) {
  std::string rows;
  std::vector<std::string> triggers;
  for (const char* input : inputs) {
    for (const auto& [id, node] : toml::parse_file(input)) {
      const toml::node_view<const toml::node> rule(node);
      const auto field = [&rule](const char* name) { return rule[name].value_or(std::string()); };
      const std::string prefix = field("prefix");
      const std::string pattern =
          prefix.empty() ? field("pattern")
                         : std::string(kBoundary) + "((?:" + prefix + ")" + field("token") + ")";
      triggers.push_back(prefix.empty() ? field("trigger") : prefix);
      rows += "{";
      for (const std::string& text :
           {std::string(id.str()), rule["label"].value_or(std::string("SECRET")), triggers.back(),
            pattern, field("check"), field("reader"), field("body"), field("skip")}) {
        rows += Literal(text) + ",";
      }
      rows += std::to_string(rule["run"].value_or(0)) + "},\n";
    }
  }
  const std::string database = Literal(CompileTriggers(triggers));
  std::ofstream out(output);
  out.exceptions(std::ios::failbit | std::ios::badbit);
  out << "#include \"privacy/rules.h\"\nnamespace agentbox {\n"
      << "static constexpr RuleText kRules[] = {\n"
      << rows << "};\n"
      << "std::span<const RuleText> BuiltInRules() { return kRules; }\n"
      << "std::string_view TriggerDatabase() { return " << database << "; }\n}\n";
  out.close();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc < 3) throw std::runtime_error("usage: compile_rules OUTPUT.cc RULES.toml...");
    Generate(argv[1], {argv + 2, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "compile_rules: " << error.what() << '\n';
    return 1;
  }
}
