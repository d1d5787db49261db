// A kill at any moment must leave a recording that opens. So a part is built under a draft name and
// renamed into place, small files are replaced whole, and the big ones are only appended to, in
// units (pages, lines) of which a reader ignores a torn last one.
#include "uprobe-count/recording/writer.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <functional>
#include <map>

#include "directory.hpp"
#include "layout.hpp"
#include "limits.hpp"
#include "logs.hpp"
#include "part_json.hpp"
#include "uprobe-count/recording/reader.hpp"

namespace upc::recording {
namespace {

// A plan only grows, and notes may be added to its rows: so this changes whenever the plan does.
std::size_t extent_of(const model::Plan& plan) {
    std::size_t extent =
        plan.binaries.size() + plan.rows.size() + plan.sites.size() + plan.skipped.size();
    for (const model::Row& row : plan.rows) {
        extent += row.notes.size() + row.untimed_reason.size();
        if (row.call) extent += row.call->pointers.size();
    }
    return extent;
}

bool is_part(const std::string& name) {
    return number_in(name, part_prefix).has_value();
}

bool is_ours(const std::string& name) {
    return name == marker_name || name.starts_with(draft_prefix) || is_part(name);
}

// Renames it first, so that a kill leaves no half of a part.
Result<> remove_part(const Directory& recording, const std::string& name) {
    const std::string draft = fmt::format("{}old-{}", draft_prefix, name);
    TRY(recording.remove(draft));
    TRY(recording.rename(name, draft));
    return recording.remove(draft);
}

Result<> remove_parts(const Directory& recording, const std::vector<std::string>& names) {
    for (const std::string& name : names) {
        if (name.starts_with(draft_prefix)) TRY(recording.remove(name));
    }
    for (const std::string& name : names) {
        if (is_part(name)) TRY(remove_part(recording, name));
    }
    return {};
}

std::optional<Marker> marker_in(const Directory& recording) {
    const Result<std::string> text =
        read_regular(recording.path() + "/" + marker_name, max_marker_bytes);
    if (!text) return std::nullopt;
    return text->empty() ? Marker() : parse_marker(*text);
}

Diagnostic already_recorded(const Directory& recording, std::string_view what) {
    return error("{} already holds {}", recording.path(), what)
        .hint("choose another directory, or add --force to replace it");
}

Result<> check_not_in_use(const Directory& recording, std::span<const std::string> names) {
    for (const std::string& name : names) {
        if (!is_ours(name)) continue;
        const Result<Directory> part = recording.open_directory(name);
        if (!part || !part->is_in_use()) continue;
        return error("another run is still writing {}", recording.path())
            .note("--force replaces only a recording that is finished")
            .hint("choose another directory, or wait until that run has ended");
    }
    return {};
}

bool has_ended(const Directory& recording, const std::string& name, const std::string& host) {
    const Result<Directory> part = recording.open_directory(name);
    if (!part || !part->is_marked_in_use()) return true;
    if (!part->is_abandoned()) return false;
    // Some file systems show a lock to one machine only.
    const Result<model::Part> stored = read_part(part->path());
    return stored && stored->origin.host == host;
}

// Leaves the directory a recording that `part_name` may be added to.
Result<> make_room(const Directory& recording, const Marker& wanted, const std::string& part_name,
                   bool force) {
    TRY_ASSIGN(const std::vector<std::string> names, recording.names());
    if (names.empty()) {
        // Not through a draft: from its first file on, the directory must be known as ours.
        TRY_ASSIGN(Log marker, Log::open(recording, marker_name, 1, 0));
        return marker.append(marker_text(wanted));
    }
    const std::optional<Marker> found = marker_in(recording);
    if (!found) {
        return error("{} is not empty, and is not a recording", recording.path())
            .note("--force replaces a recording, and nothing else")
            .hint("choose a directory that is new or empty");
    }
    if (wanted.job && found->job == wanted.job && found->version == wanted.version) {
        TRY(check_not_in_use(recording,
                             std::array{part_name, std::string(draft_prefix) + part_name}));
        if (std::ranges::find(names, part_name) == names.end()) return {};
        if (!force) return already_recorded(recording, "a recording of this rank");
        return remove_part(recording, part_name);
    }
    TRY(check_not_in_use(recording, names));
    if (!force && std::ranges::any_of(names, is_part)) {
        return already_recorded(recording, wanted.job ? "another job's recording" : "a recording");
    }
    TRY(remove_parts(recording, names));
    return recording.replace(marker_name, marker_text(wanted));
}

// An older program must refuse a plan that it would misread, and pages that it would not find.
Result<> raise_version(const Directory& recording) {
    std::optional<Marker> marker = marker_in(recording);
    if (!marker || marker->version >= format_version) return {};
    marker->version = format_version;
    return recording.replace(marker_name, marker_text(*marker));
}

}  // namespace

struct Writer::Contents {
    void end_use() {
        if (!in_use) return;
        // First, or NFS would keep the file under another name. If a new run is quick to replace
        // the part meanwhile, this descriptor still leads to the old one.
        in_use.close();
        (void)directory.remove(in_use_name);
    }

    Directory recording;
    Directory directory;
    Descriptor in_use;
    std::string part_name;
    bool made_recording = false;
    std::size_t saved_binaries = 0;
    std::optional<std::size_t> saved_extent;
    bool was_bounded = false;
    PageLogs pages{directory};
    std::optional<Log> facts;
};

Writer::Writer(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}

Writer::~Writer() {
    contents_->end_use();
}

Result<std::unique_ptr<Writer>> Writer::create(const std::string& directory,
                                               const model::Part& part, bool force,
                                               std::optional<FileOwner> owner) {
    std::unique_ptr<Writer> writer(new Writer(std::make_unique<Contents>()));
    Contents& own = *writer->contents_;
    const model::Origin& origin = part.origin;
    own.part_name =
        fmt::format("{}{}", part_prefix, static_cast<std::uint64_t>(origin.rank.value_or(0)));
    Marker marker{.version = format_version};
    if (origin.rank) marker.job = origin.job;
    const Directory::FirstFile first{marker_name, marker_text(marker)};
    Result<Directory> made = Directory::make(directory, owner, first, own.made_recording);
    if (!made)
        return made.take_error().hint(
            "a recording needs a new or empty directory that you may write to");
    own.recording = *std::move(made);
    const std::string draft = fmt::format("{}{}", draft_prefix, own.part_name);
    {
        const Descriptor lock = own.recording.lock();
        TRY(make_room(own.recording, marker, own.part_name, force));
        TRY(own.recording.remove(draft));
        TRY_ASSIGN(own.directory, own.recording.make_directory(draft));
        TRY_ASSIGN(own.in_use, own.directory.mark_in_use());
    }
    Result<> placed = writer->save(part);
    if (placed) placed = own.recording.rename(draft, own.part_name);
    if (!placed) {
        own.part_name = draft;
        writer->discard();
        return placed.take_error();
    }
    TRY_ASSIGN(own.directory, own.recording.open_directory(own.part_name));
    return writer;
}

Result<std::unique_ptr<Writer>> Writer::reopen(const std::string& directory, model::Part& part) {
    TRY_ASSIGN(const std::vector<std::string> parts, list_parts(directory));
    if (parts.size() != 1) {
        Diagnostic problem = error("{} has {} parts instead of one", directory, parts.size());
        if (parts.empty()) problem.error_number = ENOENT;
        return problem;
    }
    TRY_ASSIGN(part, read_part(parts[0]));
    auto own = std::make_unique<Contents>();
    own->part_name = parts[0].substr(parts[0].rfind('/') + 1);
    TRY_ASSIGN(own->recording, Directory::open(directory));
    TRY_ASSIGN(own->directory, own->recording.open_directory(own->part_name));
    own->pages.use_part(part);
    own->was_bounded = part.keep_bytes != 0;
    own->saved_binaries = part.plan.binaries.size();
    own->saved_extent = extent_of(part.plan);
    return std::unique_ptr<Writer>(new Writer(std::move(own)));
}

Result<> Writer::save(const model::Part& part) {
    Contents& own = *contents_;
    if (part.keep_bytes != 0 && !own.was_bounded) TRY(raise_version(own.recording));
    own.was_bounded = part.keep_bytes != 0;
    own.pages.use_part(part);
    own.saved_binaries = std::min(own.saved_binaries, part.plan.binaries.size());
    for (; own.saved_binaries < part.plan.binaries.size(); ++own.saved_binaries) {
        const std::string& btf = part.plan.binaries[own.saved_binaries].btf;
        const std::string name = btf_name(own.saved_binaries);
        TRY(btf.empty() ? own.directory.remove(name) : own.directory.replace(name, btf));
    }
    if (const std::size_t extent = extent_of(part.plan); own.saved_extent != extent) {
        if (own.saved_extent) TRY(raise_version(own.recording));
        TRY(own.directory.replace(plan_name, plan_text(part.plan)));
        own.saved_extent = extent;
    }
    TRY_ASSIGN(const auto pages, open_pages(own.directory.path(), part.page_bytes));
    return own.directory.replace(manifest_name, manifest_text(part, written_bytes(pages)));
}

Result<> Writer::append_pages(std::uint32_t cpu, Bytes pages) {
    return contents_->pages.append(cpu, pages);
}

Result<> Writer::append_facts(std::span<const model::TaskFact> tasks,
                              std::span<const model::Mapping> mappings) {
    Contents& own = *contents_;
    if (tasks.empty() && mappings.empty()) return {};
    if (!own.facts) {
        TRY_ASSIGN(const StoredFacts whole, read_facts(own.directory.path()));
        TRY_ASSIGN(own.facts, Log::open(own.directory, facts_name, 1, whole.end_offset));
    }
    return own.facts->append(facts_text(tasks, mappings));
}

Result<> Writer::save_code(std::span<const model::CodeFile> files) {
    return contents_->directory.replace(code_name, code_text(files));
}

const std::string& Writer::part_directory() const {
    return contents_->directory.path();
}

std::string Writer::manifest_path() const {
    return part_directory() + "/" + manifest_name;
}

Result<> Writer::save_checkpoint(const std::string& name, Checkpoint checkpoint,
                                 std::optional<std::uint64_t> modified_ns) {
    const std::string file = name + std::string(checkpoint_suffix);
    TRY_ASSIGN(const std::string bytes, checkpoint_bytes(std::move(checkpoint)));
    TRY(contents_->directory.replace(file, bytes));
    if (!modified_ns) return {};
    const timespec time{static_cast<time_t>(*modified_ns / 1'000'000'000),
                        static_cast<long>(*modified_ns % 1'000'000'000)};
    ::utimensat(AT_FDCWD, (part_directory() + "/" + file).c_str(), std::array{time, time}.data(),
                AT_SYMLINK_NOFOLLOW);
    return {};
}

Result<> Writer::remove_checkpoint(const std::string& name) {
    return contents_->directory.remove(name + std::string(checkpoint_suffix));
}

Result<> Writer::drop_pages_before(const std::map<std::uint32_t, std::uint64_t>& offsets) {
    return contents_->pages.drop_before(offsets);
}

Result<> Writer::drop_facts_before(std::uint64_t time_ns) {
    TRY_ASSIGN(StoredFacts facts, read_facts(part_directory()));
    const auto is_old = [&](const auto& fact) { return fact.time_ns < time_ns; };
    if (std::erase_if(facts.tasks, is_old) + std::erase_if(facts.mappings, is_old) == 0) return {};
    contents_->facts.reset();
    return contents_->directory.replace(facts_name, facts_text(facts.tasks, facts.mappings));
}

Result<> Writer::clear_pages() {
    TRY_ASSIGN(const auto checkpoints, open_checkpoints(part_directory()));
    for (const auto& [name, file] : checkpoints) TRY(remove_checkpoint(name));
    return contents_->pages.clear();
}

bool Writer::leave_job(const model::Origin& origin) {
    Contents& own = *contents_;
    const Descriptor lock = own.recording.lock();
    own.end_use();
    Result<std::vector<std::string>> names = own.recording.names();
    if (!names) return false;
    std::erase_if(*names, std::not_fn(is_part));
    return names->size() >= origin.job_ranks.value_or(0) &&
           std::ranges::all_of(*names, [&](const std::string& name) {
               return has_ended(own.recording, name, origin.host);
           });
}

void Writer::discard() {
    Contents& own = *contents_;
    const Descriptor lock = own.recording.lock();
    own.in_use.close();
    if (!remove_part(own.recording, own.part_name)) return;
    const Result<std::vector<std::string>> names = own.recording.names();
    if (!names || std::ranges::count_if(*names, is_ours) != 1) return;
    if (own.recording.remove(marker_name) && own.made_recording) {
        ::rmdir(own.recording.path().c_str());
    }
}

}  // namespace upc::recording
