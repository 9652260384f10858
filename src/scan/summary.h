// What --explain, --stats and doctor say.
#pragma once

#include "render/checks.h"
#include "scan/run.h"

namespace flyball::scan {

/// `account` comes from a rehearsal.
std::string explanation(const Plan& plan, const Account& account, bool json);

std::string statistics(const Plan& plan, const Account& account, bool json);

/// Whether the GPU engine can run here, and how a cold read of `sample` would reach it.
std::vector<Check> examine_scan(const std::string& sample);

}  // namespace flyball::scan
