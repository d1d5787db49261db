#include "code_files.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>

#include "uprobe-count/dwarf/names.hpp"
#include "uprobe-count/types/btf.hpp"

namespace upc::stacks {
namespace {

using model::LinkAddress;

std::string id_of(const std::string& build_id, const model::FileIdentity& identity) {
    if (!build_id.empty()) return build_id;
    return fmt::format("{}@{}", identity.size_bytes, identity.modified_ns);
}

void read_segments(const elf::File& file, model::CodeFile& facts) {
    for (const elf::Segment& segment : file.segments()) {
        if (segment.is_code)
            facts.segments.push_back({segment.address, segment.offset, segment.size_bytes});
    }
    const std::optional<elf::Segment> dynamic = file.dynamic_segment();
    if (!dynamic) return;
    facts.dynamic_section = dynamic->address;
    const Bytes words = file.bytes_from(dynamic->address);
    const auto bytes =
        std::min<std::uint64_t>({words.size(), dynamic->size_bytes, model::Capture::dynamic_bytes});
    for (std::size_t at = 0; at + 8 <= bytes; at += 8) {
        facts.dynamic_words.push_back(load<std::uint64_t>(&words[at]));
    }
}

std::optional<model::CodeFile> read_facts(const std::string& path) {
    struct stat status = {};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    const auto file = elf::File::open(path);
    if (!file) return std::nullopt;
    model::CodeFile facts{
        .id = id_of((*file)->build_id(), (*file)->identity()),
        .changed_ns = static_cast<std::uint64_t>(status.st_ctim.tv_sec) * 1'000'000'000 +
                      status.st_ctim.tv_nsec};
    read_segments(**file, facts);
    return facts;
}

bool ends_call(const elf::File& file, LinkAddress last_byte) {
    constexpr std::uint64_t window_bytes = 16;  // more than any instruction has
    // A segment's first call has fewer before it.
    for (std::uint64_t count = window_bytes; count > 0; --count) {
        const Bytes code = file.bytes_from({last_byte.value + 1 - count});
        if (code.size() >= count) return file.machine().ends_with_call(code.first(count));
    }
    return false;
}

bool has_frame_pointer(const resolve::Binary& binary, LinkAddress address) {
    const elf::Symbol* symbol = binary.symbol_holding(address);
    return symbol != nullptr &&
           binary.machine().has_set_frame_pointer(binary.file().bytes_from(symbol->address),
                                                  address - symbol->address);
}

bool is_this_host(const std::string& host) {
    utsname system = {};
    return ::uname(&system) == 0 && host == system.nodename;
}

// "/proc/PID/root" where the traced process is in another mount namespace.
std::string root_of(const model::Plan& plan) {
    for (const model::ProbedBinary& binary : plan.binaries) {
        if (binary.open_path == binary.path || !binary.open_path.ends_with(binary.path)) continue;
        return binary.open_path.substr(0, binary.open_path.size() - binary.path.size());
    }
    return {};
}

}  // namespace

CodeIndex::CodeIndex(model::CodeFile facts, resolve::OpenOptions options)
    : facts_(std::move(facts)), options_(std::move(options)) {
    add_notes(std::exchange(facts_.notes, {}));
}

void CodeIndex::add_notes(std::vector<model::CodeNote> notes) {
    for (model::CodeNote& note : notes) {
        if (note.frames.empty()) continue;
        Entry& entry = entries_[note.address.value];
        if (!entry.is_known) entry = {std::move(note), true};
    }
}

model::CodeFile CodeIndex::to_store() const {
    model::CodeFile whole = facts_;
    for (const auto& [address, entry] : entries_) {
        if (entry.is_known) whole.notes.push_back(entry.note);
    }
    std::ranges::sort(whole.notes, {}, &model::CodeNote::address);
    return whole;
}

bool CodeIndex::open() {
    if (std::exchange(has_tried_, true)) return binary_ != nullptr;
    auto opened = resolve::Binary::open(facts_.path, options_);
    if (!opened) return false;
    const elf::File& file = (*opened)->file();
    if (id_of(file.build_id(), file.identity()) != facts_.id) return false;
    binary_ = *std::move(opened);
    return true;
}

bool CodeIndex::load() {
    if (!open()) return false;
    static_cast<void>(binary_->frames());
    return true;
}

CodeIndex::Entry& CodeIndex::at(LinkAddress address) {
    const auto [found, is_new] = entries_.try_emplace(address.value);
    if (is_new) {
        found->second = load() ? Entry{examine(address), true} : Entry{{address, {{}}}};
    }
    return found->second;
}

std::string CodeIndex::symbol_at(LinkAddress address) {
    // Most pointers are far from any file, which then need not be opened.
    if (address.value > UINT32_MAX || !open()) return {};
    const std::span<const elf::Symbol> symbols = binary_->symbols();
    const auto past = std::ranges::upper_bound(symbols, address, {}, &elf::Symbol::address);
    for (auto symbol = std::make_reverse_iterator(past);
         symbol != symbols.rend() && symbol->address == std::prev(past)->address; ++symbol) {
        if (symbol->kind == elf::Symbol::Kind::thread_local_object ||
            address - symbol->address >= symbol->size_bytes) {
            continue;
        }
        return types::NamedRange{symbol->is_code() ? binary_->function_name(symbol->address)
                                                   : dwarf::demangle(symbol->name),
                                 symbol->address, symbol->size_bytes}
            .name_of(address);
    }
    return {};
}

model::CodeNote CodeIndex::examine(LinkAddress address) const {
    model::CodeNote note{.address = address,
                         .rule = binary_->frames().unwind_rule_at(address),
                         .ends_call = ends_call(binary_->file(), address)};
    if (!note.rule && has_frame_pointer(*binary_, address)) {
        note.rule = binary_->machine().frame_pointer_rule();
    }
    for (resolve::SourceFrame& level : binary_->describe(address)) {
        if (level.function.starts_with("0x")) level.function.clear();
        note.frames.push_back({.function = std::move(level.function),
                               .file = level.line != 0 ? std::move(level.file) : "",
                               .line = level.line,
                               .is_inlined = level.is_inlined});
    }
    if (note.rule && note.rule->is_signal_frame) note.frames = {{signal_frame_name}};
    // Go's call frame information does not say that a goroutine begins here.
    if (note.rule && note.frames.back().function.starts_with("runtime.goexit")) {
        note.rule->is_outermost = true;
    }
    return note;
}

CodeIndex* CodeFiles::add(model::CodeFile facts) {
    std::vector<CodeIndex*>& versions = by_name_[facts.name];
    for (CodeIndex* known : versions) {
        if (known->facts().id != facts.id) continue;
        known->add_notes(std::move(facts.notes));
        return known;
    }
    resolve::OpenOptions options = options_for(facts.path);
    return versions.emplace_back(&files_.emplace_back(std::move(facts), std::move(options)));
}

void CodeFiles::add_stored(std::vector<model::CodeFile> stored) {
    has_stored_ = has_stored_ || !stored.empty();
    for (model::CodeFile& facts : stored) add(std::move(facts));
}

std::vector<model::CodeFile> CodeFiles::to_store() const {
    std::vector<model::CodeFile> all;
    all.reserve(files_.size());
    for (const CodeIndex& file : files_) all.push_back(file.to_store());
    return all;
}

resolve::OpenOptions CodeFiles::options_for(const std::string& path) const {
    resolve::OpenOptions options{.search = {.root = root_of(part_.plan)}};
    options.mapped_files = {{path, options.search.root + path}};
    for (const model::ProbedBinary& binary : part_.plan.binaries) {
        const model::Capture& capture = binary.capture;
        for (const std::string& directory : capture.debug_dirs) {
            options.debug_dirs.push_back(std::filesystem::path(capture.directory) / directory);
        }
        if (binary.path != path) continue;
        std::error_code ignored;
        if (std::filesystem::exists(binary.open_path, ignored))
            options.mapped_files = {{path, binary.open_path}};
        const std::string debug_file =
            std::filesystem::path(capture.directory) / capture.debug_file;
        if (std::filesystem::is_regular_file(debug_file, ignored)) options.debug_file = debug_file;
    }
    return options;
}

// A name with no slash is a thread's, which is usually that of its program.
std::vector<std::string> CodeFiles::places_for(const std::string& name) const {
    if (name.starts_with('/')) return {name};
    const bool is_bare = name.find('/') == std::string::npos;
    std::error_code ignored;
    std::vector<std::string> places = {std::filesystem::current_path(ignored) / name};
    for (const model::ProbedBinary& binary : part_.plan.binaries) {
        places.push_back(binary.capture.directory + "/" + name);
        const std::string beside = std::filesystem::path(binary.path).parent_path();
        for (const char* step : {"/", "/../", "/../bin/"}) places.push_back(beside + step + name);
    }
    if (const auto path = is_bare ? elf::find_on_path(name, root_of(part_.plan)) : std::nullopt) {
        places.push_back(*path);
    }
    return places;
}

void CodeFiles::read_from_disk(const std::string& name) {
    if (name.empty() || std::exchange(was_read_[name], true)) return;
    for (const std::string& place : places_for(name)) {
        std::optional<model::CodeFile> facts =
            read_facts(options_for(place).mapped_files.front().second);
        if (!facts) continue;
        facts->name = name;
        facts->path =
            name == place ? name : elf::real_path(root_of(part_.plan), place).value_or(place);
        add(*std::move(facts));
        return;
    }
}

CodeIndex* CodeFiles::probed(std::uint32_t binary) {
    const model::ProbedBinary& planned = part_.plan.binaries[binary];
    const std::string id = id_of(planned.build_id, planned.identity);
    CodeIndex* const found = with_id(planned.path, id);
    // Even if nothing more is known of it, a record says that it is this file.
    return found != nullptr ? found : add({planned.path, planned.path, id, UINT64_MAX});
}

CodeIndex* CodeFiles::with_id(const std::string& path, const std::string& id) {
    for (const bool is_last_try : {false, true}) {
        if (is_last_try) read_from_disk(path);
        for (CodeIndex* file : by_name_[path]) {
            if (file->facts().id == id) return file;
        }
    }
    return nullptr;
}

CodeIndex* CodeFiles::as_of(const std::string& name, std::uint64_t time_ns) {
    const model::Origin& origin = part_.origin;
    if (is_writer_ || (!has_stored_ && is_this_host(origin.host))) read_from_disk(name);
    const std::uint64_t wall_ns = origin.start_wall_ns + (time_ns - origin.start_ns);
    CodeIndex* newest = nullptr;
    for (CodeIndex* file : by_name_[name]) {
        const std::uint64_t changed_ns = file->facts().changed_ns;
        if (changed_ns > wall_ns) continue;
        if (newest == nullptr || changed_ns > newest->facts().changed_ns) newest = file;
    }
    return newest;
}

}  // namespace upc::stacks
