#pragma once

// Runs and projects in words. `fd` is where the text will go, which decides its colours.

#include <string>

#include "agentbox/manifest.h"
#include "agentbox/result.h"

namespace abx {

std::string StatusWord(int fd, agentbox::RunStatus status, size_t width = 0);
std::string VerdictWord(const agentbox::Verification& result, size_t width);
// Verdict, files, checks, hosts, usage, and what to type next.
std::string Summary(int fd, const agentbox::RunResult& result, bool with_task);
// The same, from a receipt.
std::string Attestation(int fd, const agentbox::RunResult& result);
// Such as "2 files changed; not in the patch: 1 branch".
std::string DescribeWork(const agentbox::RunResult& result);
// What is not in the patch; empty if nothing is.
std::string DescribeKept(const agentbox::KeptWork& kept);

std::string HostAndPort(const std::string& host, uint16_t port);
std::string Dollars(double amount);
// Its kind, and its detail cut to about `width` characters.
std::string FlagWords(const agentbox::StepFlag& flag, size_t width);

std::string Denials(const agentbox::RunResult& result);

std::string DescribeGrants(const agentbox::Project& project);
std::string DescribeOrigins(const agentbox::Project& project);
std::string DescribePolicy(const agentbox::Manifest& manifest);

}  // namespace abx
