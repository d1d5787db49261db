#include "processes.hpp"

#include <sched.h>

#include <algorithm>
#include <array>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/stacks/tracker.hpp"

namespace upc::stacks {
namespace {

// A probe set does not see processes end. A process that is forgotten is learned from its next
// record.
constexpr std::size_t max_processes = 5000;

// The loader opens with O_RDONLY|O_CLOEXEC, and maps code with PROT_EXEC. Only
// recent kernels record the name that is opened.
constexpr auto all_loader_events = std::to_array<LoaderEvent>({
    {"syscalls", "sys_enter_mmap", "prot & 4"},
    {"syscalls", "sys_exit_mmap", ""},
    {"syscalls", "sys_enter_openat", "flags == 0x80000 && __filename_val != \"\""},
});

bool proves(Bytes read, const std::string& build_id) {
    std::string digits;
    for (const std::uint8_t byte : read) digits += fmt::format("{:02x}", byte);
    return !read.empty() && build_id.starts_with(digits);
}

// The loader adds the bias to some entries, and fills in DT_DEBUG.
bool is_dynamic_section_of(const model::CodeFile& file, Bytes read, std::uint64_t bias) {
    const std::vector<std::uint64_t>& words = file.dynamic_words;
    if (words.empty() || read.size() < words.size() * 8) return false;
    for (std::size_t index = 0; index < words.size(); ++index) {
        const auto word = load<std::uint64_t>(&read[index * 8]);
        if (words[index] != 0 && word != words[index] && word != words[index] + bias) return false;
    }
    return true;
}

}  // namespace

std::span<const LoaderEvent> loader_events(const model::Part& part) {
    if (!model::records_callers(part.plan)) return {};
    return all_loader_events;
}

bool Processes::sees_mmap() const {
    return std::ranges::count(part_.formats, "sys_exit_mmap", &model::EventFormat::name) != 0;
}

Process* Processes::find(std::int32_t process) {
    const auto known = processes_.find(process);
    return known == processes_.end() ? nullptr : &known->second;
}

Process& Processes::get(std::int32_t process) {
    if (Process* const known = find(process)) return *known;
    if (processes_.size() >= max_processes) {
        std::erase_if(processes_,
                      [](const auto& entry) { return entry.second.hidden_returns.empty(); });
        if (processes_.size() >= max_processes / 2) processes_.clear();
    }
    return processes_.emplace(process, Process{{files_, seen_, process, 0}}).first->second;
}

void Processes::forget_hidden_returns() {
    for (auto& [id, process] : processes_) process.hidden_returns.clear();
    loading_.clear();
}

void Processes::on_kernel_event(const recording::EventRecord& record, std::int32_t process) {
    using Kind = recording::EventLayout::Kind;
    const std::int32_t tid = record.tid();
    switch (record.layout.kind) {
    case Kind::new_task:
        if ((record.number(2) & CLONE_THREAD) == 0) on_fork(process, record.id(0));
        break;
    case Kind::exec:
        processes_.insert_or_assign(
            tid, Process{{files_, seen_, tid, record.time_ns}, std::string(record.name(2))});
        break;
    case Kind::exit:
        loading_.erase(tid);
        if (tid == process) processes_.erase(process);
        break;
    case Kind::open: loading_[tid] = {std::string(record.name(0))}; break;
    case Kind::mmap:
        loading_[tid] = {.asked = {{.time_ns = record.time_ns,
                                    .end = record.number(0),
                                    .offset = {record.number(1)},
                                    .path = loading_[tid].opened}}};
        break;
    case Kind::mmap_result: on_mmap_result(tid, process, record.number(0)); break;
    default: break;
    }
}

void Processes::on_fork(std::int32_t parent, std::int32_t child) {
    Process copy = get(parent);
    copy.space = copy.space.forked(child);
    processes_.insert_or_assign(child, std::move(copy));
}

void Processes::on_mmap_result(std::int32_t tid, std::int32_t process, std::uint64_t address) {
    const auto loading = loading_.find(tid);
    if (loading == loading_.end() || !loading->second.asked) return;
    model::Mapping mapping = *std::exchange(loading->second.asked, std::nullopt);
    mapping.begin = address;
    if (mapping.begin % part_.memory_page_bytes != 0) return;  // an error number
    mapping.end += mapping.begin;
    Process& owner = get(process);
    owner.space.map(mapping);
    owner.binaries.clear();  // it may have taken the place of one
}

bool Processes::place_program(Process& process, const std::string& name, Bytes link_map,
                              Bytes dynamic, std::uint64_t time_ns) {
    CodeIndex* const file = files_.as_of(name, time_ns);
    if (file == nullptr || link_map.size() < model::Capture::link_map_bytes) return false;
    const auto bias = load<std::uint64_t>(link_map.data());
    if (load<std::uint64_t>(&link_map[16]) - bias != file->facts().dynamic_section.value ||
        !is_dynamic_section_of(file->facts(), dynamic, bias)) {
        return false;
    }
    process.space.place({file, bias});
    return true;
}

void Processes::learn(Process& process, const pairing::SiteRecord& record,
                      const pairing::Thread& thread, std::uint64_t time_ns) {
    const model::Site& site = part_.plan.sites[record.site];
    const model::Capture& capture = part_.plan.binaries[site.binary].capture;
    const std::vector<model::FieldIndex>& context = site.actions[record.action].context;
    Process::Learned& learned = process.binaries[site.binary];
    if (const std::uint64_t bias = record.address() - site.address.value; learned.bias != bias) {
        learned = {bias};
        process.space.place({files_.probed(site.binary), bias, true});
    }
    if (context.size() < capture.registers_index()) return;

    learned.landmark_biases.resize(capture.landmarks.size());
    for (std::size_t index = 0; index < capture.landmarks.size(); ++index) {
        const model::Landmark& landmark = capture.landmarks[index];
        const std::uint64_t bias =
            load_unsigned(record.field(context[2 * index])) - landmark.target.value;
        if (learned.landmark_biases[index] == bias || bias % part_.memory_page_bytes != 0 ||
            !proves(record.field(context[2 * index + 1]), landmark.build_id)) {
            continue;
        }
        // It moves where a probe set has missed an exec.
        learned.landmark_biases[index] = bias;
        learned.has_program = false;
        if (CodeIndex* const file = files_.with_id(landmark.path, landmark.build_id)) {
            process.space.place({file, bias, true});
        }
    }
    const bool has_first_landmark = !capture.landmarks.empty() && learned.landmark_biases.front();
    if (!capture.sees_program || !has_first_landmark || learned.has_program) return;
    const Bytes link_map = record.field(context[capture.program_index()]);
    const Bytes dynamic = record.field(context[capture.program_index() + 1]);
    learned.has_program = place_program(process, process.program, link_map, dynamic, time_ns) ||
                          place_program(process, thread.comm, link_map, dynamic, time_ns);
}

}  // namespace upc::stacks
