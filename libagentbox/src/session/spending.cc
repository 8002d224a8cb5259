#include "session/spending.h"

namespace agentbox {
namespace {

template <typename Number>
void AddTo(std::optional<Number>& total, const std::optional<Number>& more) {
  if (more) total = total.value_or(0) + *more;
}

}  // namespace

void AddTo(Usage& total, const Usage& more) {
  for (const auto count :
       {&Usage::input, &Usage::cached, &Usage::cache_write, &Usage::output, &Usage::reasoning}) {
    AddTo(total.*count, more.*count);
  }
  AddTo(total.cost_usd, more.cost_usd);
}

std::optional<double> CostOf(const std::map<std::string, Price>& prices, const std::string& model,
                             const Usage& usage) {
  const auto found = prices.find(model);
  const Price price = found == prices.end() ? Price() : found->second;
  if (!price.input || !price.output || !usage.input || !usage.output) return std::nullopt;
  const auto cached = static_cast<double>(usage.cached.value_or(0));
  const auto written = static_cast<double>(usage.cache_write.value_or(0));
  const double fresh = std::max(0.0, static_cast<double>(*usage.input) - cached - written);
  return ((fresh * *price.input) + (cached * price.cached.value_or(*price.input)) +
          (written * price.cache_write.value_or(*price.input)) +
          (static_cast<double>(*usage.output) * *price.output)) /
         1e6;
}

void Spending::Observe(const ModelCall& call) {
  if (call.guessed != 0) {
    cut_off_ = true;
    return;
  }
  Usage usage = call.usage;
  usage.cost_usd = CostOf(prices_, call.model, usage);
  uncounted_ = uncounted_ || (!usage.input && !usage.output);
  unpriced_ = unpriced_ || !usage.cost_usd;
  AddTo(observed_, usage);
}

void Spending::Report(RunResult& result) const {
  const bool claimed = claimed_.input || claimed_.output;
  Usage& usage = result.usage;
  if (observed_.input || observed_.output) {
    usage = observed_;
    if (unpriced_) usage.cost_usd.reset();
    result.usage_source = "observed";
  } else if (metered_ && !uncounted_ && !cut_off_ && claimed_.input.value_or(0) == 0) {
    usage = {.input = 0, .output = 0};
    result.usage_source = "observed";
  } else {
    usage = claimed_;
    usage.cost_usd = CostOf(prices_, result.model, claimed_);
    result.usage_source = claimed ? "claimed" : "";
  }
  result.cost_source = usage.cost_usd ? "prices" : "";
  if (!usage.cost_usd && claimed_.cost_usd) {
    usage.cost_usd = claimed_.cost_usd;
    result.cost_source = "agent";
  }
  if (cut_off_)
    result.warnings.emplace_back(
        "a reply of the model was cut off, so more tokens were spent than were counted");
  if (uncounted_) result.warnings.emplace_back("a reply of the model did not give its token usage");
}

}  // namespace agentbox
