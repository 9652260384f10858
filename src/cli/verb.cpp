#include "cli/verb.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/text.h"
#include "cli/terminal.h"

namespace flyball {
namespace {

int report(const Error& error) {
  warn(error.message);
  return error.fault == Fault::kUsage ? 2 : 1;
}

CLI::Option* declare(CLI::App& app, const Flag& flag) {
  if (bool* const* on = std::get_if<bool*>(&flag.target)) return app.add_flag(flag.names, **on, flag.help);
  if (auto* const* text = std::get_if<std::string*>(&flag.target)) {
    return app.add_option(flag.names, **text, flag.help);
  }
  if (auto* const* list = std::get_if<std::vector<std::string>*>(&flag.target)) {
    return app.add_option(flag.names, **list, flag.help)->allow_extra_args(flag.positional());
  }
  const auto set = [&flag](const std::string& text) {
    if (const Status status = std::get<Setter>(flag.target)(text); !status) {
      throw CLI::ValidationError(std::string(split(flag.names, ',').back()), status.error().message);
    }
  };
  CLI::Option* option = app.add_option_function<std::string>(flag.names, set, flag.help);
  return flag.value.starts_with('[') ? option->expected(0, 1) : option;
}

class HelpWithSynopsis : public CLI::Formatter {
 public:
  explicit HelpWithSynopsis(const Verb& verb) : usage_("\nUsage: " + synopsis(verb) + '\n') {
#if CLI11_VERSION_MAJOR * 100 + CLI11_VERSION_MINOR >= 206
    enable_footer_formatting(false);  // which would break an example across lines
#endif
  }
  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override { return usage_; }

 private:
  std::string usage_;
};

void declare(CLI::App& app, const Verb& verb) {
  CLI::App* command = app.add_subcommand(verb.name, verb.summary);
  command->group(verb.hidden() ? "" : "Commands")->footer(verb.examples);
  command->formatter(std::make_shared<HelpWithSynopsis>(verb));
  for (const Flag& flag : verb.flags) declare(*command, flag)->type_name(flag.value)->required(flag.required);
}

}  // namespace

std::string synopsis(const Verb& verb) {
  std::string line = "flyball " + verb.name + " [OPTIONS]";
  for (const Flag& flag : verb.flags) {
    if (!flag.positional()) {
      if (flag.required) line += fmt::format(" {} {}", split(flag.names, ',').back(), flag.value);
    } else {
      line += flag.required || flag.value.starts_with('[') ? " " + flag.value : " [" + flag.value + "]";
    }
  }
  return verb.command != nullptr ? line + " -- COMMAND [ARGUMENTS]" : line;
}

int dispatch(const std::vector<Verb>& verbs, std::vector<std::string> arguments, const std::string& version) {
  CLI::App app(kSummary, "flyball");
  app.set_version_flag("--version", "flyball " + version);
  for (const Verb& verb : verbs) declare(app, verb);
  if (arguments.empty() || arguments[0] == "help") arguments = {"--help"};

  const auto verb = std::ranges::find(verbs, arguments[0], &Verb::name);
  if (verb == verbs.end() && !arguments[0].starts_with('-')) {
    return report(
        fail(Fault::kUsage, "there is no command '{}'. See flyball --help.", printable(arguments[0])));
  }
  const std::string help = verb == verbs.end() ? "flyball --help" : "flyball " + verb->name + " --help";
  const bool takes_command = verb != verbs.end() && verb->command != nullptr;
  if (const auto dashes = std::ranges::find(arguments, "--"); takes_command && dashes != arguments.end()) {
    verb->command->assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }

  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::Success& answer) {
    return app.exit(answer);
  } catch (const CLI::ParseError& error) {
    const bool no_dashes = takes_command && verb->command->empty();
    const std::string what = printable(error.what());
    return report(fail(Fault::kUsage, "{}{}{} See {}.", what, what.ends_with('.') ? "" : ".",
                       no_dashes ? " Put -- before the command to run." : "", help));
  }
  if (verb == verbs.end()) return report(fail(Fault::kUsage, "name a command. See {}.", help));
  if (takes_command && verb->command->empty()) {
    return report(fail(Fault::kUsage, "give the command to run after --. See {}.", help));
  }
  const Result<int> status = verb->run();
  return status ? *status : report(status.error());
}

}  // namespace flyball
