#pragma once

#include "agentbox/manifest.h"
#include "agentbox/result.h"
#include "base/common.h"

namespace agentbox {

void AddTo(Usage& total, const Usage& more);
// Nothing unless the model's prices and its tokens are known.
std::optional<double> CostOf(const std::map<std::string, Price>& prices, const std::string& model,
                             const Usage& usage);

// A run's tokens and cost. What the broker saw outranks what the agent says.
class Spending {
 public:
  explicit Spending(const std::map<std::string, Price>& prices) : prices_(prices) {}

  // Every call goes through the broker, so that none seen means none made.
  void ExpectObservations() { metered_ = true; }
  void Observe(const ModelCall& call);
  void Claim(const Usage& usage) { AddTo(claimed_, usage); }

  void Report(RunResult& result) const;

 private:
  const std::map<std::string, Price>& prices_;
  Usage observed_;
  Usage claimed_;
  bool metered_ = false;
  bool uncounted_ = false;
  bool cut_off_ = false;
  bool unpriced_ = false;
};

}  // namespace agentbox
