#include "uprobe-count/stacks/tracker.hpp"

#include "backtraces.hpp"
#include "uprobe-count/pairing/replay.hpp"
#include "uprobe-count/recording/reader.hpp"

namespace upc::stacks {

// The kernel keeps 64 for each thread. Those that longjmp skips are never taken out.
constexpr std::size_t max_hidden_returns = 100'000;

class Tracker final : public pairing::StackWalker {
public:
    Tracker(bool is_writer, std::vector<std::string> wrappers)
        : is_writer_(is_writer), wrappers_(std::move(wrappers)) {}

    void add_mappings(std::span<const model::Mapping> mappings) override {
        for (const model::Mapping& mapping : mappings) {
            part_->seen.by_process[mapping.pid].push_back(mapping);
        }
    }

    Result<> begin_part(const pairing::PartState& state) override;
    Result<> update_part() override;
    void on_gap() override { part_->processes.forget_hidden_returns(); }
    void on_kernel_event(const recording::EventRecord& record, std::int32_t process) override {
        part_->processes.on_kernel_event(record, process);
    }
    void on_probe(const pairing::SiteRecord& record, const pairing::Thread& thread,
                  std::int32_t process, std::uint64_t time_ns) override;
    const model::Backtrace* stack_of(std::uint32_t action) override;
    std::string symbol_at(std::int32_t process, std::uint64_t address) override;

    void open_files(bool with_debug_info);
    [[nodiscard]] std::vector<model::CodeFile> to_store() const { return part_->files.to_store(); }

private:
    // What is the same for each record of an action.
    struct Start {
        Level level;
        Backtraces::FrameIds frames;
    };

    struct OpenPart {
        OpenPart(const model::Part& part, bool is_writer)
            : plan(part.plan), files(part, is_writer), processes(part, files, seen) {}

        const model::Plan& plan;
        CodeFiles files;
        SeenMappings seen;
        Processes processes;
        std::vector<bool> under_return_probe;
        std::vector<std::vector<std::string>> wrappers;   // by binary, with the reader's
        std::optional<std::uint32_t> last_binary;         // whose wrappers are in use
        std::unordered_map<std::uint64_t, Start> starts;  // by site and action
    };

    void note_return_address(const model::Site& site, const model::Action& action);
    const Start& start_of(const model::Site& site);

    bool is_writer_;
    std::vector<std::string> wrappers_;  // the reader's own
    std::string directory_;
    Backtraces backtraces_;
    std::unique_ptr<OpenPart> part_;

    // Of the record in hand.
    pairing::SiteRecord record_;
    const pairing::Thread* thread_ = nullptr;
    Process* process_ = nullptr;
    std::uint64_t time_ns_ = 0;
    StackSample sample_;
    std::vector<Level> levels_;
};

Result<> Tracker::begin_part(const pairing::PartState& state) {
    part_ = std::make_unique<OpenPart>(*state.part, is_writer_ || !state.recorded());
    directory_ = state.directory;
    TRY(update_part());
    // Once the command runs, the kernel's buffer would fill up meanwhile.
    if (!state.recorded()) open_files(true);
    return {};
}

Result<> Tracker::update_part() {
    if (!model::records_callers(part_->plan)) return {};
    for (const model::ProbedBinary& binary :
         std::span(part_->plan.binaries).subspan(part_->wrappers.size())) {
        std::ranges::copy(
            wrappers_, std::back_inserter(part_->wrappers.emplace_back(binary.capture.wrappers)));
    }
    part_->seen.changes_are_recorded = part_->processes.sees_mmap();
    part_->under_return_probe = model::sites_under_return_probes(part_->plan);
    if (directory_.empty()) return {};
    // The binaries can stand in for notes that are damaged, and the statistics need neither.
    if (auto stored = recording::read_code(directory_)) part_->files.add_stored(*std::move(stored));
    return {};
}

void Tracker::open_files(bool with_debug_info) {
    for (std::uint32_t index = 0; index < part_->plan.binaries.size(); ++index) {
        const model::Capture& capture = part_->plan.binaries[index].capture;
        if (!capture.callers) continue;
        CodeIndex& probed = *part_->files.probed(index);
        with_debug_info ? probed.load() : probed.open();
        for (const model::Landmark& landmark : capture.landmarks) {
            CodeIndex* const file = part_->files.with_id(landmark.path, landmark.build_id);
            if (file == nullptr) continue;
            // The first is the C library, which is at the bottom of every stack.
            const bool is_needed = capture.depth != 0 && &landmark == &capture.landmarks.front();
            (with_debug_info && is_needed) ? file->load() : file->open();
        }
    }
}

void Tracker::on_probe(const pairing::SiteRecord& record, const pairing::Thread& thread,
                       std::int32_t process, std::uint64_t time_ns) {
    record_ = record;
    thread_ = &thread;
    time_ns_ = time_ns;
    process_ = &part_->processes.get(process);
    const model::Site& site = part_->plan.sites[record.site];
    if (site.kind != model::Site::Kind::returning && !part_->under_return_probe[record.site])
        return;
    for (const model::Action& action : site.actions) {
        if (action.frame) note_return_address(site, action);
    }
}

void Tracker::note_return_address(const model::Site& site, const model::Action& action) {
    const model::Frame& frame = *action.frame;
    const std::uint64_t frame_address = load_unsigned(record_.field(frame.field)) + frame.offset;
    auto& hidden = process_->hidden_returns;
    if (site.kind == model::Site::Kind::returning) {
        hidden.erase(frame_address);
    } else if (frame.return_address_field) {
        const std::uint64_t address = load_unsigned(record_.field(*frame.return_address_field)) &
                                      ~part_->files.part().signature_mask;
        if (hidden.size() >= max_hidden_returns) hidden.clear();
        if (!is_trampoline(address, *process_, time_ns_)) hidden[frame_address] = address;
    }
}

const Tracker::Start& Tracker::start_of(const model::Site& site) {
    Start& start = part_->starts[std::uint64_t{record_.site} << 32U | record_.action];
    if (start.frames.empty()) {
        CodeIndex& file = *part_->files.probed(site.binary);
        start = {
            {site.address.value, &file, &file.at(site.address)},
            backtraces_.frames_of_probe(file, part_->plan, site, site.actions[record_.action])};
    }
    return start;
}

const model::Backtrace* Tracker::stack_of(std::uint32_t action) {
    const model::Site& site = part_->plan.sites[record_.site];
    const model::Capture& capture = part_->plan.binaries[site.binary].capture;
    if (!capture.callers || site.actions[action].call) return nullptr;
    record_.action = action;
    part_->processes.learn(*process_, record_, *thread_, time_ns_);
    sample_.load(record_, part_->files.part());
    const Start& start = start_of(site);
    levels_.assign(1, start.level);
    const std::uint32_t depth = std::min(capture.depth, model::Capture::max_depth);
    const Stop stop = walk(sample_, *process_, time_ns_, std::max(depth, 2U), levels_);
    if (std::exchange(part_->last_binary, site.binary) != site.binary)
        backtraces_.look_past(part_->wrappers[site.binary]);
    return backtraces_.intern(start.frames, levels_, stop, capture.hides_stack ? 0 : depth);
}

std::string Tracker::symbol_at(std::int32_t process, std::uint64_t address) {
    Process* const known = part_->processes.find(process);
    if (known == nullptr) return {};
    for (const LoadedFile& near : known->space.files_around(address)) {
        std::string name = near.file == nullptr ? "" : near.file->symbol_at({address - near.bias});
        if (!name.empty()) return name;
    }
    return {};
}

std::unique_ptr<pairing::StackWalker> make_tracker(std::vector<std::string> wrappers) {
    return std::make_unique<Tracker>(false, std::move(wrappers));
}

struct CodeSaver::Contents {
    explicit Contents(recording::Writer& part_writer) : writer(part_writer) {}

    Result<recording::Snapshot> take_snapshot(const model::Part& part) {
        TRY_ASSIGN(recording::Snapshot snapshot,
                   recording::take_snapshot(writer.part_directory(), part, facts_offset));
        facts_offset = snapshot.facts.end_offset;
        snapshot.checkpoints.clear();  // it needs no calls
        return snapshot;
    }

    recording::Writer& writer;
    pairing::Consumers consumers;
    Tracker* tracker = nullptr;  // the walker of `consumers`
    std::unique_ptr<pairing::PartReplay> replay;
    std::uint64_t facts_offset = 0;
};

CodeSaver::CodeSaver(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}
CodeSaver::CodeSaver(CodeSaver&& other) noexcept = default;
CodeSaver& CodeSaver::operator=(CodeSaver&& other) noexcept = default;
CodeSaver::~CodeSaver() = default;

Result<CodeSaver> CodeSaver::open(recording::Writer& writer, const model::Part& part) {
    if (!model::records_callers(part.plan)) return CodeSaver(nullptr);
    auto own = std::make_unique<Contents>(writer);
    auto tracker = std::make_unique<Tracker>(true, std::vector<std::string>());
    own->tracker = tracker.get();
    own->consumers.walker = std::move(tracker);
    TRY_ASSIGN(recording::Snapshot snapshot, own->take_snapshot(part));
    TRY_ASSIGN(own->replay, pairing::PartReplay::open(std::move(snapshot), own->consumers));
    own->replay->skip();
    own->tracker->open_files(false);
    return CodeSaver(std::move(own));
}

Result<> CodeSaver::save(const model::Part& part) {
    if (!contents_) return {};
    TRY_ASSIGN(recording::Snapshot snapshot, contents_->take_snapshot(part));
    TRY(contents_->replay->refresh(std::move(snapshot)));
    TRY(contents_->replay->read());
    return contents_->writer.save_code(contents_->tracker->to_store());
}

}  // namespace upc::stacks
