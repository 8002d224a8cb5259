#pragma once

// Steps in words, for standard output.

#include <string>
#include <vector>

#include "agentbox/steps.h"

namespace abx {

// A line or two.
std::string StepLines(const agentbox::Step& step);
std::string WholeStep(const agentbox::Step& step);
// The lines, and then each step's reason.
std::string BlameLines(const std::vector<agentbox::BlamedLine>& lines);

}  // namespace abx
