// What the GPU engine does with one morsel: send it, filter it, learn how much is left, compact that, and
// bring it back.
#include <arrow/record_batch.h>

#include <algorithm>
#include <numeric>

#include "scan/columns/evaluator.h"
#include "scan/columns/values.h"
#include "scan/gpu/gpu_engine.h"
#include "scan/gpu/placement.h"
#include "scan/read/load.h"
#include "scan/read/sparse_reader.h"

namespace flyball::scan {
namespace {

using std::int64_t;

constexpr int64_t kChunkBytes = 4 << 20;

class GpuLane final : public Lane {
 public:
  GpuLane(const GpuEngine& engine, bool keep_on_gpu)
      : engine_(engine),
        plan_(engine.plan),
        source_(engine.kernel_source),
        device_(engine.device),
        keep_on_gpu_(keep_on_gpu),
        input_order_(source_.inputs.size()),
        copies(device_, std::min(round_up(plan_.read_spec.morsel_bytes / 4, kBlock), kChunkBytes)) {
    copies.share_cache_among(plan_.query.threads);
    // In the file's order, neighbouring buffers become one read.
    std::iota(input_order_.begin(), input_order_.end(), 0);
    std::ranges::sort(input_order_, {}, [this](int input) { return source_.inputs[input].position; });
  }

  Result<MorselResult> run(const Morsel& morsel) override {
    Result<MorselResult> result = filter(morsel);
    prepared_.clear();  // It may hold a whole decoded batch.
    return result;
  }

 private:
  Result<MorselResult> filter(const Morsel& morsel) {
    const Device::Scope scope(device_);
    FLY_TRY(scope.status);
    const bool is_parquet = morsel.pieces[0].validated;
    reads_sparsely_ =
        !is_parquet && !keep_on_gpu_ && SparseReader::is_worthwhile(*morsel.file, last_kept_, last_rows_);
    sends_from_map_ = is_parquet ? morsel.file->is_resident.load() : reads_sparsely_;
    // The waits are long for decoding, and where whoever takes the batches has work of its own on the GPU.
    const bool waits_are_short = !is_parquet && morsel.file->is_resident && !keep_on_gpu_;
    copies.wait_by(waits_are_short ? CopyStream::Waiting::kSpinning : CopyStream::Waiting::kBlocking);
    FLY_TRY(prepare_inputs(morsel));
    FLY_TRY(send_persistent_data(morsel));
    FLY_TRY(send(morsel));
    const auto checks = static_cast<int>(source_.checks.size());
    FLY_TRY(launch(engine_.filter, job_.tile_count, 1));
    FLY_TRY(launch(engine_.check, job_.tile_count, checks));
    FLY_TRY(launch(engine_.totals, static_cast<int>(plan_.program.aggregates.size()) + 1 + checks, 1));
    FLY_ASSIGN(MorselResult result, receive_totals(morsel, host_compacts() || any_waits_for_survivors()));
    last_kept_ = result.rows;
    last_rows_ = morsel.rows;
    if (plan_.aggregates() || result.rows == 0) return result;
    FLY_TRY(decode_survivors(morsel));
    Output output;
    FLY_ASSIGN(std::vector<ArrayPtr> columns, start_gather(morsel, result.rows, output));
    FLY_TRY(gather_on_host(morsel, columns));
    FLY_TRY(finish_gather(output));
    result.batch = arrow::RecordBatch::Make(plan_.gathered, result.rows, std::move(columns));
    return result;
  }

  bool is_sent(int input) const {
    return input >= 0 && (input < source_.computed_inputs || !(reads_sparsely_ || is_picked_on_host_[input]));
  }
  bool host_compacts() const {
    return !std::ranges::all_of(source_.outputs, [this](int input) { return is_sent(input); });
  }

  /// Whether its pages are sent only once the survivors are known.
  bool waits_for_survivors(int input) const {
    return input >= source_.computed_inputs && prepared_[input].pages.decoder != nullptr &&
           plan_.program.predicate >= 0;
  }
  bool any_waits_for_survivors() const {
    return std::ranges::any_of(input_order_, [this](int input) { return waits_for_survivors(input); });
  }

  Status launch(cuda::Kernel kernel, int across, int down) {
    for (job_.first_down = 0; job_.first_down < down; job_.first_down += device_.tallest_grid)
      FLY_TRY(copies.launch(kernel, across, std::min(down - job_.first_down, device_.tallest_grid), &job_));
    return {};
  }

  /// An input of one piece, as it is sent.
  struct Prepared {
    ArrayPtr array;  ///< With no buffers, if it is sent as pages.
    int64_t offset = 0;
    ChunkRow pages;
  };

  /// None unless the GPU is to decode the input. A morsel of Parquet has one piece.
  Result<std::optional<Prepared>> prepare_pages(const Piece& piece, const Input& input) const {
    DeferredColumn* const deferred =
        input.form == Input::Form::kEvaluated ? nullptr : piece.deferred_at(input.position);
    const ChunkRow pages = deferred != nullptr ? deferred->in_chunk(piece.offset) : ChunkRow();
    if (pages.decoder == nullptr || engine_.page_kernels.open == nullptr) return std::optional<Prepared>();
    const TypePtr& type = pages.decoder->pages().chunk().type;
    const bool is_text = input.storage.shape == Shape::kText;
    FLY_ASSIGN(const bool suits, suits_gpu(*pages.decoder, pages.row, piece.rows));
    if (!suits || !(input.form == Input::Form::kAsStored || is_text)) return std::optional<Prepared>();
    ArrayPtr array = arrow::ArrayData::Make(type, 0, arrow::BufferVector(is_text ? 3 : 2));
    if (dictionary_type(*type)) {
      FLY_ASSIGN(array->dictionary, pages.decoder->entries());
    }
    return std::optional(Prepared{std::move(array), 0, pages});
  }

  Result<Prepared> prepare(DataFile& file, const Piece& piece, const Input& input) {
    if (input.form == Input::Form::kEvaluated) {
      const auto column = [&](int index) {
        const int position = plan_.position_of(index);
        DeferredColumn* const deferred = piece.deferred_at(position);
        return deferred != nullptr ? deferred->read_coded(piece.offset, piece.rows)
                                   : load_column(file, piece, position, 0, piece.rows);
      };
      Evaluator evaluator(plan_.program, column, piece.rows, &entry_results_);
      FLY_ASSIGN(const Vector* made, evaluator.evaluate(input.node));
      return Prepared{made->values};
    }
    const ArrayPtr& stored = piece.columns[input.position];
    if (input.form == Input::Form::kAsStored && stored && is_aligned(*stored))
      return Prepared{stored, piece.offset};
    FLY_ASSIGN(ArrayPtr array, load_column(file, piece, input.position, 0, piece.rows));
    if (input.form != Input::Form::kAsStored) {
      FLY_ASSIGN(array, input.form == Input::Form::kPresence ? presence(array) : to_computed(array));
    }
    return Prepared{std::move(array)};
  }

  Status prepare_inputs(const Morsel& morsel) {
    is_picked_on_host_.assign(source_.inputs.size(), false);
    for (const Piece& piece : morsel.pieces) {
      for (int number = 0; number < std::ssize(source_.inputs); ++number) {
        const Input& input = source_.inputs[number];
        FLY_ASSIGN(const std::optional<Prepared> pages, prepare_pages(piece, input));
        // Of a column that the host must decode anyway, it decodes just the survivors.
        is_picked_on_host_[number] = !pages && !keep_on_gpu_ && number >= source_.computed_inputs &&
                                     piece.deferred_at(input.position) != nullptr;
        FLY_ASSIGN(prepared_.emplace_back(), pages             ? *pages
                                             : is_sent(number) ? prepare(*morsel.file, piece, input)
                                                               : Prepared());
      }
    }
    return {};
  }

  /// The constants and the dictionaries stay until a morsel brings other dictionaries.
  Status send_persistent_data(const Morsel& morsel) {
    std::vector<ArrayPtr> dictionaries;
    dictionaries.reserve(source_.inputs.size());
    for (std::size_t input = 0; input < source_.inputs.size(); ++input)
      dictionaries.push_back(source_.inputs[input].reads_dictionary ? prepared_[input].array->dictionary
                                                                    : nullptr);
    if (persistent_.buffer && dictionaries == dictionaries_) return {};
    dictionaries_ = dictionaries;
    DataFile& file = *morsel.file;
    Layout layout;
    std::vector<Column> columns(dictionaries.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (!dictionaries[i]) continue;
      FLY_ASSIGN(dictionaries[i], to_computed(dictionaries[i]));
      FLY_ASSIGN(columns[i], place_column(layout, file, *dictionaries[i], 0, dictionaries[i]->length));
    }
    const int64_t columns_at = layout.add_table(columns);
    const int64_t checks_at = layout.add_table(source_.checks);
    const int64_t constants_at = layout.add(file, source_.constants.data(), std::ssize(source_.constants));
    FLY_TRY(persistent_.make_room(device_, layout.size));
    for (Column& column : columns) relocate(column, persistent_);
    job_.dictionaries = persistent_.at<Column>(columns_at);
    job_.checks = persistent_.at<BoundsCheck>(checks_at);
    job_.constants = persistent_.at<u8>(constants_at);
    return copies.send(layout, file, persistent_);
  }

  int64_t counters() const { return 1 + std::ssize(source_.checks); }
  int64_t totals_bytes() const {
    return sizeof(KernelStatus) + plan_.program.aggregates.size() * sizeof(Partial) +
           counters() * sizeof(i64);
  }

  Status send(const Morsel& morsel) {
    DataFile& file = *morsel.file;
    Layout layout;
    PageBatch pages(layout, morsel.rows, nullptr);
    const std::size_t inputs = source_.inputs.size();
    columns_.assign(morsel.pieces.size() * inputs, {});
    tiles_.clear();
    for (int number = 0; number < std::ssize(morsel.pieces); ++number) {
      const Piece& piece = morsel.pieces[number];
      for (const int input : input_order_) {
        if (!is_sent(input) || waits_for_survivors(input)) continue;
        const auto& [array, offset, in_chunk] = prepared_[number * inputs + input];
        Column& column = columns_[number * inputs + input];
        if (in_chunk.decoder != nullptr) {
          FLY_TRY(pages.add(*in_chunk.decoder, in_chunk.row, column));
        } else {
          FLY_ASSIGN(column, place_column(layout, file, *array, offset, piece.rows));
        }
      }
      for (int64_t row = 0; row < piece.rows; row += kTileRows) {
        tiles_.push_back({number, static_cast<int>(std::min<int64_t>(kTileRows, piece.rows - row)), row});
      }
    }
    static constexpr KernelStatus kClean{};
    const int64_t tiles = std::ssize(tiles_);
    const int64_t aggregates = std::ssize(plan_.program.aggregates);
    const int64_t columns_at = layout.add_table(columns_);
    const int64_t tiles_at = layout.add_table(tiles_);
    const int64_t status_at = layout.add(file, &kClean, sizeof kClean);
    const int64_t mask_at = status_at + totals_bytes();
    layout.size = mask_at + tiles * kTileRows / 8;
    const int64_t counts_at = layout.reserve(counters() * tiles * sizeof(i64));
    const int64_t partials_at = layout.reserve(aggregates * tiles * sizeof(Partial));
    pages.place();
    FLY_TRY(input_.make_room(device_, layout.size, file.cufile != nullptr));
    for (Column& column : columns_) relocate(column, input_);
    job_.tiles = input_.at<Tile>(tiles_at);
    job_.columns = input_.at<Column>(columns_at);
    job_.mask = input_.at<u32>(mask_at);
    job_.counts = input_.at<i64>(counts_at);
    job_.partials = input_.at<Partial>(partials_at);
    job_.kernel_status = input_.at<KernelStatus>(status_at);
    job_.aggregate_totals = reinterpret_cast<Partial*>(job_.kernel_status + 1);
    job_.counter_totals = reinterpret_cast<i64*>(job_.aggregate_totals + aggregates);
    job_.tile_count = static_cast<int>(tiles);
    job_.inputs = static_cast<int>(inputs);
    job_.first_counter = 0;
    FLY_TRY(copies.send(layout, file, input_, sends_from_map_));
    return pages.decode(engine_.page_kernels, copies, input_, job_);
  }

  /// Sends the pages that hold a survivor, of the columns that are only output, and counts their text.
  Status decode_survivors(const Morsel& morsel) {
    if (!any_waits_for_survivors()) return {};
    DataFile& file = *morsel.file;
    Layout layout;
    PageBatch pages(layout, morsel.rows, received_.data() + totals_bytes());
    for (const int input : input_order_) {
      const ChunkRow& in_chunk = prepared_[input].pages;
      if (waits_for_survivors(input)) FLY_TRY(pages.add(*in_chunk.decoder, in_chunk.row, columns_[input]));
    }
    const int64_t columns_at = layout.add_table(columns_);
    pages.place();
    FLY_TRY(survivor_pages_.make_room(device_, layout.size, file.cufile != nullptr));
    for (const int input : input_order_) {
      if (waits_for_survivors(input)) relocate(columns_[input], survivor_pages_);
    }
    job_.columns = survivor_pages_.at<Column>(columns_at);
    job_.first_counter = 1;
    FLY_TRY(copies.send(layout, file, survivor_pages_, sends_from_map_));
    FLY_TRY(pages.decode(engine_.page_kernels, copies, survivor_pages_, job_));
    if (const auto checks = static_cast<int>(source_.checks.size()); checks > 0) {
      FLY_TRY(launch(engine_.check, job_.tile_count, checks));
      FLY_TRY(launch(engine_.totals, checks, 1));
    }
    FLY_TRY(receive_totals(morsel, false));
    return {};
  }

  Result<MorselResult> receive_totals(const Morsel& morsel, bool with_mask) {
    // The mask lies just behind the totals, so one copy brings both.
    std::vector<u8>& bytes = received_;
    bytes.resize(totals_bytes() + tiles_.size() * kTileRows / 8);
    FLY_TRY(copies.receive(job_.kernel_status, with_mask ? std::ssize(bytes) : totals_bytes(), bytes.data()));
    const auto kernel_status = load_unaligned<KernelStatus>(bytes.data());
    if (kernel_status.page_damage != kSoundPages)
      return page_error(*morsel.file, static_cast<PageDamage>(kernel_status.page_damage));
    if (kernel_status.damage != kIntact)
      return morsel.file->corrupt(kernel_status.damage == kDamagedIndex ? kBadIndex : kBadOffsets);
    if (kernel_status.fault != 0) {
      const auto place = static_cast<int64_t>(~kernel_status.fault >> 16);
      const Tile& tile = tiles_[place / kTileRows];
      return fault_in_row(plan_, morsel, morsel.pieces[tile.piece], tile.first_row + place % kTileRows,
                          static_cast<u16>(~kernel_status.fault));
    }
    MorselResult result{.totals = std::vector<Total>(plan_.program.aggregates.size())};
    const u8* next = bytes.data() + sizeof kernel_status;
    for (Total& total : result.totals) {
      total.partial = load_unaligned<Partial>(std::exchange(next, next + sizeof(Partial)));
      total.text.resize(total.partial.text.size);
      FLY_TRY(copies.receive(total.partial.text.bytes, total.partial.text.size, total.text.data()));
    }
    counted_.resize(counters());
    memcpy(counted_.data(), next, counted_.size() * sizeof(i64));
    result.rows = counted_[0];
    return result;
  }

  /// A buffer of an output column, waiting for its memory.
  struct PendingBuffer {
    BufferPtr* buffer;
    int64_t at;
    int64_t size;
  };

  struct Output {
    Layout layout;
    std::vector<OutputBuffer> output_buffers;  ///< Their pointers are places in the layout.
    std::vector<PendingBuffer> pending_buffers;
    int64_t size = 0;  ///< Of those buffers, which come first in the layout.

    u8* reserve(BufferPtr& buffer, int64_t bytes) {
      return reinterpret_cast<u8*>(
          pending_buffers.emplace_back(PendingBuffer{&buffer, layout.reserve(bytes), bytes}).at);
    }
  };

  bool any_piece_has(int input, const u8* Column::* bitmap) const {
    for (std::size_t i = input; i < columns_.size(); i += source_.inputs.size()) {
      if (columns_[i].*bitmap != nullptr) return true;
    }
    return false;
  }

  ArrayPtr plan_output_column(Output& output, int input, const arrow::ArrayData& like, int64_t rows) const {
    const Storage storage = source_.inputs[input].storage;
    const auto begin = [&](const arrow::ArrayData& model, int items, OutputBuffer::Form form,
                           const u8* Column::* bitmap) {
      ArrayPtr array =
          arrow::ArrayData::Make(model.type, rows * items, arrow::BufferVector(model.buffers.size()), 0);
      if (any_piece_has(input, bitmap)) {
        array->null_count = arrow::kUnknownNullCount;
        output.output_buffers.push_back(
            {form, input, items, 0, output.reserve(array->buffers[0], (rows * items + 7) / 8)});
      }
      return array;
    };
    ArrayPtr array = begin(like, 1, OutputBuffer::kValidity, &Column::valid);
    array->dictionary = like.dictionary;
    if (storage.items > 0)
      array->child_data = {
          begin(*like.child_data[0], storage.items, OutputBuffer::kItemValidity, &Column::item_valid)};
    BufferPtr& values = (storage.items > 0 ? array->child_data[0] : array)->buffers[1];
    const int width = storage.width * std::max(storage.items, 1);
    if (storage.shape == Shape::kBits) {
      output.output_buffers.push_back(
          {OutputBuffer::kBits, input, 1, 0, output.reserve(values, (rows + 7) / 8)});
    } else if (storage.shape == Shape::kText) {
      const int counter = source_.inputs[input].counter;
      output.output_buffers.push_back({OutputBuffer::kText, input, width, counter,
                                       output.reserve(values, (rows + 1) * width),
                                       output.reserve(array->buffers[2], counted_[counter])});
    } else {
      output.output_buffers.push_back(
          {OutputBuffer::kFixed, input, width, 0, output.reserve(values, rows * width)});
    }
    return array;
  }

  /// Leaves null the columns that are the host's to compact.
  Result<std::vector<ArrayPtr>> start_gather(const Morsel& morsel, int64_t rows, Output& output) {
    std::vector<ArrayPtr> columns(source_.outputs.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const int number = source_.outputs[i];
      if (!is_sent(number)) continue;
      const Input& input = source_.inputs[number];
      if (input.storage.shape == Shape::kText && input.storage.width == 4 &&
          counted_[input.counter] > kHighest<int>)
        return too_much_text();
      columns[i] = plan_output_column(output, number, *prepared_[number].array, rows);
    }
    if (output.output_buffers.empty()) return columns;
    output.size = output.layout.size;
    const int64_t buffers_at = output.layout.add_table(output.output_buffers);
    FLY_TRY(output_.make_room(device_, output.layout.size));
    for (OutputBuffer& output_buffer : output.output_buffers) {
      output_buffer.out = output_.at<u8>(reinterpret_cast<int64_t>(output_buffer.out));
      output_buffer.out_text = output_.at<u8>(reinterpret_cast<int64_t>(output_buffer.out_text));
    }
    job_.output_buffers = output_.at<OutputBuffer>(buffers_at);
    FLY_TRY(copies.clear(output_.at<u8>(0), output.size));
    FLY_TRY(copies.send(output.layout, *morsel.file, output_));
    FLY_TRY(launch(engine_.gather, job_.tile_count, static_cast<int>(output.output_buffers.size())));
    return columns;
  }

  Status finish_gather(const Output& output) {
    if (output.output_buffers.empty()) return {};
    BufferPtr memory = output_.buffer;
    if (keep_on_gpu_) {
      FLY_TRY(copies.finish());
      output_ = {};  // The batch is its only owner, so it is freed on the consumer's thread.
    } else {
      FLY_ASSIGN(memory, check(arrow::AllocateBuffer(output.size)));
      FLY_TRY(copies.receive(output_.at<u8>(0), output.size, memory->mutable_data()));
    }
    for (const PendingBuffer& pending : output.pending_buffers)
      *pending.buffer = arrow::SliceBuffer(memory, pending.at, pending.size);
    return {};
  }

  Status gather_on_host(const Morsel& morsel, std::vector<ArrayPtr>& columns) {
    if (!host_compacts()) return {};
    SparseReader sparse_reader(*morsel.file);
    std::vector<std::vector<ArrayPtr>> parts(columns.size());
    int64_t first_bit = 0;
    for (const Piece& piece : morsel.pieces) {
      FLY_ASSIGN(const ArrayPtr survivors,
                 set_bits(received_.data() + totals_bytes(), first_bit, piece.rows));
      first_bit += round_up(piece.rows, kTileRows);
      for (std::size_t i = 0; i < columns.size() && survivors->length > 0; ++i) {
        if (columns[i]) continue;
        FLY_ASSIGN(parts[i].emplace_back(),
                   sparse_reader.pick(piece, plan_.selected[i], 0, piece.rows, survivors));
      }
    }
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (columns[i]) continue;
      FLY_ASSIGN(columns[i], concatenate(parts[i]));
    }
    return {};
  }

  const GpuEngine& engine_;
  const Plan& plan_;
  const KernelSource& source_;
  Device& device_;
  bool keep_on_gpu_;
  std::vector<int> input_order_;
  std::vector<ArrayPtr> dictionaries_;
  EntryResults entry_results_;
  std::vector<bool> is_picked_on_host_;
  std::vector<Prepared> prepared_;  ///< For each piece and input, as is the next.
  std::vector<Column> columns_;
  std::vector<Tile> tiles_;
  std::vector<i64> counted_;
  std::vector<u8> received_;
  /// Few rows are expected, so only the program's inputs are sent.
  bool reads_sparsely_ = false;
  bool sends_from_map_ = false;
  int64_t last_kept_ = 0;
  int64_t last_rows_ = 0;
  Job job_{};
  Arena persistent_;
  Arena input_;
  Arena survivor_pages_;
  Arena output_;

 public:
  CopyStream copies;  ///< Last, so that its work ends before the arenas go.
};

}  // namespace

Result<std::unique_ptr<Lane>> GpuEngine::make_lane(bool keep_on_gpu) const {
  const Device::Scope scope(device);
  FLY_TRY(scope.status);
  auto lane = std::make_unique<GpuLane>(*this, keep_on_gpu);
  FLY_TRY(lane->copies.open());
  return lane;
}

}  // namespace flyball::scan
