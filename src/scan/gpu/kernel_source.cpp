#include "scan/gpu/kernel_source.h"

#include <arrow/type.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "kernel_sources.h"
#include "scan/plan/totals.h"

namespace flyball::scan {
namespace {

std::string stored_as(const Storage& storage) {
  if (storage.shape == Shape::kReal) return storage.width == 4 ? "float" : "double";
  if (storage.width == 16) return "i128";
  const char* size = storage.width == 1   ? "char"
                     : storage.width == 2 ? "short"
                     : storage.width == 4 ? "int"
                                          : "long long";
  return fmt::format("{} {}", storage.shape == Shape::kSigned ? "signed" : "unsigned", size);
}

const char* spelled(Reduction reduction) {
  constexpr const char* kNames[] = {"Reduction::kCount", "Reduction::kSum", "Reduction::kMin",
                                    "Reduction::kMax"};
  return kNames[static_cast<int>(reduction)];
}

class Generator {
 public:
  explicit Generator(const Plan& plan) : plan_(plan), program_(plan.program), names_(program_.nodes.size()) {}

  KernelSource finish() && {
    if (program_.predicate >= 0) {
      const std::string keep = cell(program_.predicate);
      line("fault = {}.fault;", keep);
      line("if (!{0}.valid || !{0}.value) return false;", keep);
    }
    std::string merges;
    for (std::size_t i = 0; i < program_.aggregates.size(); ++i) {
      const Aggregate& aggregate = program_.aggregates[i];
      if (aggregate.node < 0) continue;
      const std::string value = cell(aggregate.node);
      const char* kind = spelling(tally_kind(program_, aggregate));
      const char* reduction = spelled(aggregate.reduction);
      line("fault = first_of(fault, {}.fault);", value);
      line("if ({}.valid) tally<{}>(partials[{}], {}, {});", value, kind, i, reduction,
           aggregate.reduction == Reduction::kCount ? "0" : value + ".value");
      merges += fmt::format("  if (aggregate == {}) merge<{}>(into, {}, other);\n", i, kind, reduction);
    }
    source_.computed_inputs = static_cast<int>(source_.inputs.size());
    for (const int position : plan_.selected) {
      const bool on_gpu = storage_of(*type_at(position)).shape != Shape::kOther;
      source_.outputs.push_back(on_gpu ? input(position, Input::Form::kAsStored, *type_at(position)) : -1);
    }
    pack_constants();
    source_.source = fmt::format(
        "{}\nnamespace flyball::scan {{\n"
        "constexpr int kAggregates = {};\n"
        "inline bool visit(const Job& job, const Column* columns, i64 row, Partial* partials, int& fault) "
        "{{\n"
        "{}  return true;\n}}\n"
        "__noinline__ void combine(int aggregate, Partial& into, const Partial& other) {{\n{}}}\n}}\n{}",
        kSourceBefore, program_.aggregates.size(), body_, merges, kSourceAfter);
    return std::move(source_);
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    body_ += "  " + fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  const TypePtr& type_at(int position) const {
    return plan_.input.schema->field(plan_.read_spec.columns[position])->type();
  }

  int input(int position, Input::Form form, const arrow::DataType& type, int node = -1) {
    std::vector<Input>& inputs = source_.inputs;
    const auto [known, is_new] =
        known_inputs_.try_emplace({position, form, node}, static_cast<int>(inputs.size()));
    const int index = known->second;
    if (!is_new) return index;
    const Storage storage = storage_of(type);
    inputs.push_back({.position = position, .form = form, .storage = storage, .node = node});
    if (storage.shape == Shape::kText || dictionary_type(type)) {
      source_.checks.push_back(
          {index, storage.width, storage.shape == Shape::kText, storage.shape == Shape::kSigned});
      inputs.back().counter = static_cast<int>(source_.checks.size());
    }
    return index;
  }

  std::string read(const Node& node) {
    const int position = plan_.position_of(node.column);
    const TypePtr& type = type_at(position);
    const TypePtr entries = dictionary_type(*type);
    TypePtr values = entries ? entries : type;
    Input::Form form = Input::Form::kAsStored;
    if (!column_type(*plan_.input.schema->field(node.column)).type) {
      form = Input::Form::kPresence;
      values = arrow::boolean();
    } else if (const TypePtr computed = computed_as(*values)) {
      if (!entries) form = Input::Form::kComputed;
      values = computed;
    }
    const int index = input(position, form, form == Input::Form::kAsStored ? *type : *values);
    std::string slot = fmt::format("slot_of(columns[{}], row)", index);
    if (entries && form == Input::Form::kAsStored) {
      source_.inputs[index].reads_dictionary = true;
      slot = fmt::format("entry_of<{}>(job.dictionaries[{}], {})", stored_as(storage_of(*type)), index, slot);
    }
    const Storage storage = storage_of(*values);
    if (storage.shape == Shape::kBits) return fmt::format("read_bit({})", slot);
    if (node.kind == Kind::kText) {
      return fmt::format("read_{}({}, {})", storage.shape == Shape::kText ? "text" : "bytes", slot,
                         storage.width);
    }
    return fmt::format("read_number<{}, {}>({})", stored_as(storage), spelling(node.kind), slot);
  }

  std::string formula(const Node& node, const std::vector<std::string>& inputs) {
    const std::string all = fmt::format("{}", fmt::join(inputs, ", "));
    switch (node.op) {
      case Op::kColumn:
        return read(node);
      case Op::kConstant:
        if (node.constant.null) return "{}";
        constants_.push_back(&node);
        return fmt::format("constant<{}>(job, {})", spelling(node.kind), constants_.size() - 1);
      case Op::kCall:
        return fmt::format("{{{{}}, {}.valid, first_of({}.fault)}}", fmt::join(inputs, ".valid && "),
                           fmt::join(inputs, ".fault, "));
      case Op::kAnd:
      case Op::kOr:
        return fmt::format("decided_by({}, {})", node.op == Op::kOr, all);
      default:
        return fmt::format("{}({})",
                           node.op == Op::kNot      ? "inverse"
                           : node.op == Op::kIsNull ? "is_null"
                           : node.op == Op::kIsTrue ? "is_true"
                                                    : "choose",
                           all);
    }
  }

  static bool is_on_host(const Node& node) { return node.op == Op::kCall && node.function->is_host_only(); }

  /// Writes the code for a node and for what it depends on, each once, and returns its variable.
  std::string cell(int wanted) {
    std::vector<bool> needed(wanted + 1);
    needed[wanted] = true;
    for (int index = wanted; index >= 0; --index) {
      if (!needed[index] || !names_[index].empty() || is_on_host(program_.nodes[index])) continue;
      for (const int input : program_.nodes[index].inputs) needed[input] = true;
    }
    for (int index = 0; index <= wanted; ++index) {
      if (needed[index] && names_[index].empty()) write_cell(index);
    }
    return names_[wanted];
  }

  void write_cell(int index) {
    const Node& node = program_.nodes[index];
    const std::string& name = names_[index] = fmt::format("c{}", cells_++);
    if (is_on_host(node)) {
      return line("Cell<Text> {} = read_text(slot_of(columns[{}], row), 8);", name,
                  input(0, Input::Form::kEvaluated, *arrow::large_binary(), index));
    }
    std::vector<std::string> inputs(node.inputs.size());
    std::ranges::transform(node.inputs, inputs.begin(), [this](int input) { return names_[input]; });
    line("Cell<{}> {} = {};", spelling(node.kind), name, formula(node, inputs));
    if (node.op == Op::kCall) {
      line("if ({0}.valid) settle({0}, {1}({2}.value), {3});", name, node.function->name,
           fmt::join(inputs, ".value, "), node.fault_code);
    }
  }

  void pack_constants() {
    std::string text;
    for (const Node* node : constants_) {
      Value value = node->constant;
      if (node->kind == Kind::kText) {
        value.whole =
            static_cast<i128>(value.text.size()) << 64 | (sizeof(Packed) * constants_.size() + text.size());
        text += value.text;
      }
      const Packed packed(value, node->kind == Kind::kText ? Kind::kI128 : node->kind);
      source_.constants.append(reinterpret_cast<const char*>(packed.bytes), sizeof packed);
    }
    source_.constants += text;
  }

  const Plan& plan_;
  const Program& program_;
  KernelSource source_;
  std::string body_;
  std::map<std::tuple<int, Input::Form, int>, int> known_inputs_;
  std::vector<std::string> names_;
  std::vector<const Node*> constants_;
  int cells_ = 0;
};

}  // namespace

KernelSource make_kernel_source(const Plan& plan) { return Generator(plan).finish(); }

}  // namespace flyball::scan
