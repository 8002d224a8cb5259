#include "record/fields.h"

namespace agentbox {

Json TextToJson(const std::string& text, TextFilter& filter, Treat treat) {
  using enum Treat;
  if (text.empty() && Has(std::array{kTextOrNull, kFixedOrNull, kProseOrNull}, treat)) return {};
  if (treat == kFixed || treat == kFixedOrNull) return text;
  return filter.Text(text, /*prose=*/treat == kProse || treat == kProseOrNull);
}

}  // namespace agentbox
