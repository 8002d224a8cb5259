#pragma once

#include "api/app.h"

namespace agentbox {

// What the manifest asks for that path; 0 if it is not for sale.
uint64_t PriceOf(const App& app, std::string_view path);
// Answers 402, or uses up one of the caller's debits and calls `handle` with the owner's standing.
Reply Sell(Call& call, uint64_t price, const std::function<Reply(Call&)>& handle);

}  // namespace agentbox
