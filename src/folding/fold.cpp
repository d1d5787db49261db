// Folding reads the oldest records, and replaces the folded checkpoint with one that covers them.
// That rename is the only step that changes what a reader finds: the checkpoint says at which byte
// each CPU's records go on, so the pages before it mean nothing whether or not they are gone yet.
#include "uprobe-count/folding/fold.hpp"

#include <algorithm>

#include "stored_question.hpp"
#include "uprobe-count/pairing/replay.hpp"
#include "uprobe-count/statistics/aggregator.hpp"

namespace upc::folding {
namespace {

// It makes room for a quarter of the limit, but no more than this. With less, the stored figures
// would be rewritten more often; with more, a run would leave the kernel's buffer unread for
// longer.
constexpr std::uint64_t max_room_bytes = 16U << 20U;
// Each takes up to a kilobyte, and all are read and written again at each folding.
constexpr std::size_t max_folded_cells = 2000;
constexpr std::size_t max_folded_sums = 16;

// The time up to which the records must go, for enough whole segments to be freed.
Result<std::uint64_t> choose_cut(const model::Part& part,
                                 std::span<const recording::PageFile> pages) {
    TRY_ASSIGN(const auto decoder,
               recording::PageDecoder::create(part.header_page, part.page_bytes));
    std::vector<std::pair<std::uint64_t, std::uint64_t>> segments;  // their last times, and sizes
    for (const recording::PageFile& file : pages) {
        for (const recording::PageSegment& segment : file.segments) {
            segments.emplace_back(file.time_before(segment.end, decoder),
                                  segment.end - segment.begin);
        }
    }
    std::ranges::sort(segments);
    const std::uint64_t wanted = part.keep_bytes - std::min(part.keep_bytes / 4, max_room_bytes);
    std::uint64_t left = recording::kept_bytes(pages);
    std::uint64_t cut_ns = 0;
    for (auto segment = segments.begin(); segment != segments.end() && left > wanted; ++segment) {
        cut_ns = segment->first;
        left -= segment->second;
    }
    return cut_ns;
}

// Each recorded number is added up, since --sum may ask for it later.
std::vector<std::string> summable_values(const model::Part& part) {
    std::vector<std::string> sums;
    std::set<std::string_view> tried;
    for (const model::Row& row : part.plan.rows) {
        for (const std::string& key : row.value_keys) {
            if (sums.size() == max_folded_sums || tried.size() == 4 * max_folded_sums) return sums;
            if (!tried.insert(key).second) continue;
            if (pairing::GivenExpression(key, filter::Use::sum).use_part(part, false))
                sums.push_back(key);
        }
    }
    return sums;
}

Result<recording::Checkpoint> read_until(const recording::Writer& writer, const model::Part& part,
                                         const Question& question, std::uint64_t cut_ns,
                                         std::optional<recording::Checkpoint> from) {
    statistics::Aggregator aggregator(question.query);
    TRY_ASSIGN(pairing::Consumers consumers, question.reading.consumers({&aggregator}));
    TRY_ASSIGN(recording::Snapshot snapshot,
               recording::take_snapshot(writer.part_directory(), part));
    TRY_ASSIGN(const auto replay,
               pairing::PartReplay::open(std::move(snapshot), consumers, std::move(from)));
    TRY(replay->read(cut_ns));
    recording::Checkpoint reached = replay->checkpoint();
    reached.figures = aggregator.store();
    return reached;
}

// The metrics of a set count on through the records that are about to go.
Result<> advance_standing(recording::Writer& writer, const model::Part& part,
                          std::span<const recording::PageFile> pages, std::uint64_t cut_ns) {
    TRY_ASSIGN(const auto files, recording::open_checkpoints(writer.part_directory()));
    for (const auto& [name, file] : files) {
        if (!is_standing(name)) continue;
        Result<recording::Checkpoint> from = file.read();
        if (!from || from->until_ns > cut_ns || !can_resume(*from, part, pages)) continue;
        const std::string stored = from->question;
        const std::optional<Question> question = parse_question(stored);
        if (!question) continue;
        // One that no longer fits the plan cannot be asked again either.
        auto reached = read_until(writer, part, *question, cut_ns, *std::move(from));
        if (!reached && reached.error().wrong_usage) continue;
        if (!reached) return reached.take_error();
        reached->question = stored;
        TRY(writer.save_checkpoint(name, *std::move(reached), file.modified_ns));
    }
    return {};
}

}  // namespace

Result<Folded> fold(recording::Writer& writer, const model::Part& part,
                    std::uint64_t complete_until_ns) {
    TRY_ASSIGN(auto pages, recording::open_pages(writer.part_directory(), part.page_bytes));
    const std::uint64_t before = recording::kept_bytes(pages);
    if (part.keep_bytes == 0 || before <= part.keep_bytes) return Folded{before};
    TRY_ASSIGN(const std::uint64_t wanted_ns, choose_cut(part, pages));

    const Question everything{
        .query = {.sums = summable_values(part),
                  .slowest = statistics::folded_slowest,
                  .slowest_of_each = statistics::folded_slowest_of_each,
                  .batch_means = true,
                  .tree = true,
                  .intervals = statistics::IntervalQuery{.max_cells = max_folded_cells},
                  .folded_calls = statistics::FoldedCalls::always}};
    TRY_ASSIGN(recording::Checkpoint reached,
               read_until(writer, part, everything, std::min(wanted_ns, complete_until_ns), {}));
    const std::uint64_t until_ns = reached.until_ns;
    const auto offsets = reached.offsets;
    TRY(advance_standing(writer, part, pages, until_ns));
    TRY(writer.save_checkpoint(recording::folded_checkpoint, std::move(reached)));
    TRY(writer.drop_pages_before(offsets));

    TRY_ASSIGN(pages, recording::open_pages(writer.part_directory(), part.page_bytes));
    const std::uint64_t after = recording::kept_bytes(pages);
    return Folded{after, after < before ? until_ns : 0};
}

}  // namespace upc::folding
