#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/flags.h"
#include "cli/terminal.h"
#include "cli/verbs.h"
#include "policy/policy_file.h"
#include "render/json.h"

namespace flyball {
namespace {

struct Request {
  std::string action;
  std::string file;
  bool json = false;
};

std::string describe(const Provisions& set) {
  std::vector<std::string> parts;
  if (set.govern) parts.emplace_back(*set.govern ? "governed" : "left alone");
  if (set.budget) parts.push_back(fmt::format("budget {:g}%", 100 * *set.budget));
  if (set.protect) parts.push_back(fmt::format("protects {}", protect_id(*set.protect)));
  if (set.allow_tighten) parts.emplace_back(*set.allow_tighten ? "may tighten" : "may not tighten");
  if (set.allow_opt_out) parts.emplace_back(*set.allow_opt_out ? "may opt out" : "may not opt out");
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string describe(const Rule& rule) {
  std::vector<std::string> tests;
  for (std::size_t i = 0; i < kTraitNames.size(); ++i) {
    if (!rule.patterns[i].empty())
      tests.push_back(fmt::format("{} {}", kTraitNames[i], fmt::join(rule.patterns[i], " or ")));
  }
  return printable(fmt::format("{}: {}", fmt::join(tests, ", and "), describe(rule.provisions)));
}

Json to_json(const Provisions& set) {
  return {{"govern", or_null(set.govern)},
          {"budget", or_null(set.budget)},
          {"protect", set.protect ? Json(protect_id(*set.protect)) : Json()},
          {"allow_tighten", or_null(set.allow_tighten)},
          {"allow_opt_out", or_null(set.allow_opt_out)}};
}

std::string as_json(const Policy& policy, const Provisions& defaults, const Provisions& unidentified) {
  Json rules = Json::array();
  for (const Rule& rule : policy.rules) {
    Json tests = Json::object();
    for (std::size_t i = 0; i < kTraitNames.size(); ++i) {
      if (!rule.patterns[i].empty()) tests[std::string(kTraitNames[i])] = rule.patterns[i];
    }
    rules.push_back({{"line", rule.line}, {"tests", tests}, {"sets", to_json(rule.provisions)}});
  }
  return json_line({{"rules", rules},
                    {"default", to_json(defaults)},
                    {"unidentified", to_json(unidentified)},
                    {"retention_s", policy.retention.count()}});
}

std::string as_text(const Policy& policy, const Provisions& defaults, const Provisions& unidentified) {
  std::string text = "The policy is valid.\n";
  for (std::size_t i = 0; i < policy.rules.size(); ++i)
    text += fmt::format("Rule {}: {}\n", i + 1, describe(policy.rules[i]));
  return text +
         fmt::format("Default: {}\nA process that cannot be identified: {}\nThe ledger is kept for {}.\n",
                     describe(defaults), describe(unidentified), format_duration(policy.retention));
}

Result<int> check(const Request& request) {
  if (request.action != "check")
    return fail(Fault::kUsage, "say what to do, and with which file: flyball config check FILE.");
  FLY_ASSIGN(const Policy policy, load_policy(request.file));
  const Terms usual = policy.default_terms();
  Provisions defaults = policy.defaults;
  defaults.fill_from({usual.budget, usual.protect, usual.governed, false, false});
  const Terms unknown = policy.judge({}, {.index = ~0U}).terms;
  FLY_TRY(print((request.json ? as_json : as_text)(policy, defaults,
                                                   {unknown.budget, unknown.protect, unknown.governed})));
  return 0;
}

}  // namespace

Verb config_verb() {
  const auto request = std::make_shared<Request>();
  return {"config",
          "Check a policy file, and say what it means",
          {{"action", "check", "What to do", &request->action, true},
           {"file", "FILE", "The policy, in TOML", &request->file, true},
           json_flag(&request->json)},
          [request] { return check(*request); },
          "Examples:\n  flyball config check /etc/flyball/flyball.toml"};
}

}  // namespace flyball
