// libFuzzer's entry. AGENTBOX_FUZZ names the target, whose samples are put in the first corpus
// directory.

#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "base/files.h"
#include "base/strings.h"
#include "fuzz/targets.h"

namespace {

bool (*holds)(std::string_view) = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  using agentbox::Cat;
  for (const agentbox::FuzzTarget& target : agentbox::FuzzTargets()) {
    if (target.name != agentbox::GetEnv("AGENTBOX_FUZZ")) continue;
    holds = target.holds;
    for (size_t i = 0; *argc > 1 && i < target.samples.size(); ++i) {
      agentbox::WriteScratchFile(Cat((*argv)[1], "/sample-", i), target.samples[i]).IgnoreError();
    }
    return 0;
  }
  for (const agentbox::FuzzTarget& target : agentbox::FuzzTargets())
    std::cout << target.name << '\n';
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (!holds({reinterpret_cast<const char*>(data), size})) std::abort();
  return 0;
}
