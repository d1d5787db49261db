#include "processes.hpp"

#include <sched.h>

#include <array>

#include "layout.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/stacks/tracker.hpp"

namespace upc::stacks {
namespace {

// A probe set sees no process end. What is forgotten, the next record tells again.
constexpr std::size_t max_processes = 5000;

// The loader opens with O_RDONLY|O_CLOEXEC, and maps code with PROT_EXEC. Only
// recent kernels record the name that is opened.
constexpr auto all_loader_events = std::to_array<LoaderEvent>({
    {"syscalls", "sys_enter_mmap", "prot & 4"},
    {"syscalls", "sys_exit_mmap", ""},
    {"syscalls", "sys_enter_openat", "flags == 0x80000 && __filename_val != \"\""},
});

std::uint64_t number_in(const tracefs::Record& record, const tracefs::FieldPlace& field) {
    return record.word_at(field.offset) | std::uint64_t{record.word_at(field.offset + 4)} << 32U;
}

std::string text_in(const tracefs::Record& record, const tracefs::FieldPlace& field) {
    const std::uint32_t place = record.word_at(field.offset);
    const std::string_view all = text_of(record.bytes);
    const std::string_view text =
        all.substr(std::min<std::size_t>(place & 0xffffU, all.size()), place >> 16U);
    return std::string(text.substr(0, text.find('\0')));
}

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

void Processes::update() {
    const auto field = [this](std::string_view event, const char* name) -> Field {
        const auto format = std::ranges::find(part_.formats, event, &model::EventFormat::name);
        return format == part_.formats.end() ? std::nullopt
                                             : tracefs::find_field(format->text, name);
    };
    new_task_ = field("task_newtask", "pid");
    clone_flags_ = field("task_newtask", "clone_flags");
    exec_path_ = field("sched_process_exec", "filename");
    exit_ = field("sched_process_exit", "pid");
    open_path_ = field("sys_enter_openat", "__filename_val");
    mmap_length_ = field("sys_enter_mmap", "len");
    mmap_offset_ = field("sys_enter_mmap", "off");
    mmap_result_ = field("sys_exit_mmap", "ret");
}

Process& Processes::get(std::int32_t process) {
    if (const auto known = processes_.find(process); known != processes_.end())
        return known->second;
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

void Processes::on_kernel_event(Bytes bytes, std::int32_t process, std::uint64_t time_ns) {
    const tracefs::Record record{time_ns, load<std::uint16_t>(bytes.data()),
                                 load<std::int32_t>(&bytes[4]), bytes};
    const auto is = [&](const Field& field) { return field && field->event_id == record.event_id; };
    if (is(open_path_)) {
        loading_[record.tid] = {text_in(record, *open_path_)};
    } else if (is(mmap_length_) && mmap_offset_) {
        on_mmap(record);
    } else if (is(mmap_result_)) {
        on_mmap_result(record, process);
    } else if (is(exec_path_)) {
        processes_.insert_or_assign(record.tid, Process{{files_, seen_, record.tid, time_ns},
                                                        text_in(record, *exec_path_)});
    } else if (is(exit_)) {
        loading_.erase(record.tid);
        if (record.tid == process) processes_.erase(process);
    } else if (is(new_task_) && clone_flags_ &&
               (record.word_at(clone_flags_->offset) & CLONE_THREAD) == 0) {
        const auto id = static_cast<std::int32_t>(record.word_at(new_task_->offset));
        Process child = get(process);
        child.space = child.space.forked(id);
        processes_.insert_or_assign(id, std::move(child));
    }
}

void Processes::on_mmap(const tracefs::Record& record) {
    Loading& loading = loading_[record.tid];
    loading.asked = {.time_ns = record.time_ns,
                     .end = number_in(record, *mmap_length_),
                     .offset = {number_in(record, *mmap_offset_)},
                     .path = std::exchange(loading.opened, {})};
}

void Processes::on_mmap_result(const tracefs::Record& record, std::int32_t process) {
    const auto loading = loading_.find(record.tid);
    if (loading == loading_.end() || !loading->second.asked) return;
    model::Mapping mapping = *std::exchange(loading->second.asked, std::nullopt);
    mapping.begin = number_in(record, *mmap_result_);
    if (mapping.begin % page_bytes != 0) return;  // an error number
    mapping.end += mapping.begin;
    Process& owner = get(process);
    owner.space.map(mapping);
    owner.binaries.clear();  // it may have taken the place of one
}

bool Processes::place_program(Process& process, const std::string& name, Bytes link_map,
                              Bytes dynamic, std::uint64_t time_ns) {
    CodeFile* const file = files_.as_of(name, time_ns);
    if (file == nullptr || link_map.size() < link_map_bytes) return false;
    const auto bias = load<std::uint64_t>(link_map.data());
    if (load<std::uint64_t>(&link_map[16]) - bias != file->facts().dynamic_section.value ||
        !is_dynamic_section_of(file->facts(), dynamic, bias)) {
        return false;
    }
    process.space.place({file, bias});
    return true;
}

void Processes::learn(Process& process, const analysis::SiteRecord& record,
                      const analysis::Thread& thread, std::uint64_t time_ns) {
    const model::Site& site = part_.plan.sites[record.site];
    const model::Capture& capture = part_.plan.binaries[site.binary].capture;
    const std::vector<model::FieldIndex>& context = site.actions[record.action].context;
    const ContextLayout layout(capture);
    Process::Learned& learned = process.binaries[site.binary];
    if (const std::uint64_t bias = record.address() - site.address.value; learned.bias != bias) {
        learned = {bias};
        process.space.place({files_.probed(site.binary), bias, true});
    }
    if (context.size() < layout.registers) return;

    learned.landmark_biases.resize(capture.landmarks.size());
    for (std::size_t index = 0; index < capture.landmarks.size(); ++index) {
        const model::Landmark& landmark = capture.landmarks[index];
        const std::uint64_t bias =
            load_unsigned(record.field(context[2 * index])) - landmark.target.value;
        if (learned.landmark_biases[index] == bias || bias % page_bytes != 0 ||
            !proves(record.field(context[2 * index + 1]), landmark.build_id)) {
            continue;
        }
        // It moves where a probe set has missed an exec.
        learned.landmark_biases[index] = bias;
        learned.has_program = false;
        if (CodeFile* const file = files_.with_id(landmark.path, landmark.build_id)) {
            process.space.place({file, bias, true});
        }
    }
    const bool is_on_sure_ground = !capture.landmarks.empty() && learned.landmark_biases.front();
    if (!capture.sees_program || !is_on_sure_ground || learned.has_program) return;
    const Bytes link_map = record.field(context[layout.program]);
    const Bytes dynamic = record.field(context[layout.program + 1]);
    learned.has_program = place_program(process, process.program, link_map, dynamic, time_ns) ||
                          place_program(process, thread.comm, link_map, dynamic, time_ns);
}

}  // namespace upc::stacks
