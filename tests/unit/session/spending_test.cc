#include "session/spending.h"

#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("what the broker saw outranks what the agent claims, and an unknown price is not zero") {
  const std::map<std::string, Price> prices = {{"known", {.input = 2, .output = 10}}};
  const auto report = [](const Spending& spending) {
    RunResult result;
    spending.Report(result);
    return result;
  };
  Spending spending(prices);
  CHECK(report(spending).usage_source.empty());
  spending.Claim({.input = 7, .output = 7});
  CHECK(report(spending).usage_source == "claimed");
  spending.Observe({"known", {.input = 1000000, .output = 500000}});
  const RunResult priced = report(spending);
  CHECK((priced.usage_source == "observed" && priced.usage.input == 1000000 &&
         priced.usage.cost_usd == 7));
  spending.Observe({"unknown", {.input = 1, .output = 1}});
  CHECK((report(spending).usage.input == 1000001 && !report(spending).usage.cost_usd));
}

}  // namespace
}  // namespace agentbox
