#include "uprobe-count/recording/reader.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "layout.hpp"
#include "limits.hpp"
#include "part_json.hpp"
#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/recording/validate.hpp"

namespace upc::recording {
namespace {

Diagnostic damaged(const std::string& where, const Diagnostic& cause) {
    return error("{} is damaged: {}", where, cause.message)
        .hint("copy the recording again, or record again");
}

// Gives the offset after the last whole line. What follows is a line that is still being written.
Result<std::uint64_t> for_each_line(const std::string& path, std::uint64_t offset,
                                    const std::function<Result<>(std::string_view)>& visit) {
    TRY_ASSIGN(const Descriptor file, open_regular(path));
    std::string pending;
    std::vector<std::uint8_t> chunk;
    for (std::size_t line_number = 1;;) {
        chunk.resize(256U << 10U);
        TRY_ASSIGN(const std::size_t got, read_at(file, path, offset + pending.size(), chunk));
        chunk.resize(got);
        if (chunk.empty()) return offset;
        pending += text_of(chunk);
        std::size_t begin = 0;
        for (std::size_t end = 0; (end = pending.find('\n', begin)) != pending.npos;
             begin = end + 1, ++line_number) {
            const std::string_view line =
                trim(std::string_view(pending).substr(begin, end - begin));
            if (line.empty()) continue;
            if (const Result<> seen = visit(line); !seen) {
                return damaged(fmt::format("{}:{}", path, line_number), seen.error());
            }
        }
        offset += begin;
        pending.erase(0, begin);
        if (pending.size() > max_line_bytes) {
            return error("{}:{} is longer than the limit of {}", path, line_number,
                         format_size(max_line_bytes));
        }
    }
}

Result<> check_marker(const std::string& directory) {
    const Result<std::string> text = read_regular(directory + "/" + marker_name, max_marker_bytes);
    if (!text && text.error().error_number != ENOENT) return text.take_error();
    if (text && text->empty()) return {};  // its writer died as it made the file
    const std::optional<Marker> marker = text ? parse_marker(*text) : std::nullopt;
    if (!marker) {
        return error("{} is not a recording", directory)
            .note(text ? fmt::format("its {} is not one that uprobe-count wrote", marker_name)
                       : fmt::format("it has no {}", marker_name))
            .hint("give the directory that `uprobe-count run -o DIR` made");
    }
    if (marker->version == 0 || marker->version > format_version) {
        return error("{} has format version {}, and this program reads versions 1 to {}", directory,
                     marker->version, format_version)
            .hint("read it with the uprobe-count that made it, or a newer one");
    }
    return {};
}

// Pages are only appended, and none after the end.
void check_page_bytes(model::Part& part, std::uint64_t present) {
    const std::uint64_t stored = std::exchange(part.stored_page_bytes, present);
    if (present < stored) {
        part.warnings.push_back(
            fmt::format("the recording is incomplete: {} of its pages are missing; copy it again",
                        format_size(stored - present)));
    } else if (present > stored && stored != 0 && part.end_ns) {
        part.warnings.push_back(
            fmt::format("the recording is damaged: it has {} more pages than were written, so "
                        "calls may count twice; copy it again",
                        format_size(present - stored)));
    } else {
        return;
    }
    part.incomplete = true;
}

Diagnostic with_opening_hint(Diagnostic problem) {
    if (problem.error_number == EACCES) {
        return std::move(problem)
            .note("recordings hold argument values, so they are private to whoever made them")
            .hint("read it as that user, or have them share it with `chmod -R go+rX`");
    }
    if (problem.error_number == ENOENT || problem.error_number == ENOTDIR) {
        return std::move(problem).hint(
            "a recording is the directory that `uprobe-count run -o DIR` makes");
    }
    return problem;
}

}  // namespace

Result<std::size_t> read_at(const Descriptor& file, const std::string& path, std::uint64_t offset,
                            std::span<std::uint8_t> into) {
    std::size_t filled = 0;
    while (filled < into.size()) {
        const ssize_t got = ::pread(file.get(), into.data() + filled, into.size() - filled,
                                    static_cast<off_t>(offset + filled));
        if (got == 0) break;
        if (got > 0) {
            filled += got;
        } else if (const int cause = errno; cause != EINTR) {
            return system_error(cause, "cannot read " + path);
        }
    }
    return filled;
}

struct stat status_of(const Descriptor& file) {
    struct stat status {};
    ::fstat(file.get(), &status);
    return status;
}

Result<Descriptor> open_regular(const std::string& path) {
    TRY_ASSIGN(Descriptor file, open_file(path, O_RDONLY | O_NONBLOCK));
    if (!S_ISREG(status_of(file).st_mode)) return error("{} is not a regular file", path);
    return file;
}

std::optional<std::uint64_t> number_in(std::string_view name, std::string_view prefix,
                                       std::string_view suffix) {
    if (!name.starts_with(prefix)) return std::nullopt;
    name.remove_prefix(prefix.size());
    if (!name.ends_with(suffix)) return std::nullopt;
    name.remove_suffix(suffix.size());
    const std::optional<std::uint64_t> number = parse_unsigned(name);
    return number && std::to_string(*number) == name ? number : std::nullopt;
}

Result<std::vector<std::string>> names_in(int directory, const std::string& path) {
    const int own = ::openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(own < 0 ? nullptr : ::fdopendir(own),
                                                      ::closedir);
    if (!listing) {
        const int cause = errno;
        return system_error(cause, "cannot list " + path);
    }
    std::vector<std::string> names;
    while (const dirent* entry = ::readdir(listing.get())) {
        const std::string_view name = entry->d_name;
        if (name != "." && name != "..") names.emplace_back(name);
        if (names.size() > max_parts) {
            return error("{} holds more than the limit of {} files", path, format_count(max_parts));
        }
    }
    return names;
}

Result<std::string> read_regular(const std::string& path, std::size_t limit_bytes) {
    TRY_ASSIGN(const Descriptor file, open_regular(path));
    return read_all(file.get(), path, limit_bytes);
}

Result<std::vector<std::string>> list_parts(const std::string& directory) {
    const Result<Descriptor> opened = open_file(directory, O_RDONLY | O_DIRECTORY);
    if (!opened) return with_opening_hint(opened.take_error());
    TRY_ASSIGN(const std::vector<std::string> names, names_in(opened->get(), directory));
    if (const Result<> known = check_marker(directory); !known) {
        return with_opening_hint(known.take_error());
    }
    std::vector<std::uint64_t> numbers;
    for (const std::string& name : names) {
        if (const auto number = number_in(name, part_prefix)) numbers.push_back(*number);
    }
    std::ranges::sort(numbers);
    std::vector<std::string> parts;
    parts.reserve(numbers.size());
    for (const std::uint64_t number : numbers) {
        parts.push_back(fmt::format("{}/{}{}", directory, part_prefix, number));
    }
    return parts;
}

Result<model::Part> read_part(const std::string& part_directory) {
    // The writer replaces the manifest last, and a plan only grows. So in this order the manifest
    // never refers to more than the plan has.
    model::Part part;
    const std::string manifest_path = part_directory + "/" + manifest_name;
    TRY_ASSIGN(const std::string manifest, read_regular(manifest_path, max_manifest_bytes));
    if (const Result<> parsed = parse_manifest(manifest, part); !parsed) {
        return damaged(manifest_path, parsed.error());
    }
    if (backends::named(part.plan.machine) == nullptr) {
        return error("{} was recorded on the machine '{}', which this program does not know",
                     part_directory, printable(part.plan.machine))
            .hint("read it with the uprobe-count that made it, or a newer one");
    }
    TRY(for_each_line(part_directory + "/" + plan_name, 0,
                      [&](std::string_view line) { return parse_plan_line(line, part.plan); }));
    for (std::size_t index = 0; index < part.plan.binaries.size(); ++index) {
        Result<std::string> btf =
            read_regular(part_directory + "/" + btf_name(index), max_btf_bytes);
        if (!btf && btf.error().error_number != ENOENT) return btf.take_error();
        if (btf) part.plan.binaries[index].btf = *std::move(btf);
    }
    if (const Result<> valid = validate(part); !valid)
        return damaged(part_directory, valid.error());
    TRY_ASSIGN(const std::vector<PageFile> pages, open_pages(part_directory, part.page_bytes));
    check_page_bytes(part, written_bytes(pages));
    return part;
}

Result<std::vector<model::CodeFile>> read_code(const std::string& part_directory) {
    std::vector<model::CodeFile> files;
    TRY(for_each_line(part_directory + "/" + code_name, 0,
                      [&](std::string_view line) { return parse_code_line(line, files); }));
    return files;
}

Result<StoredFacts> read_facts(const std::string& part_directory, std::uint64_t from_offset) {
    StoredFacts facts{.end_offset = from_offset};
    const Result<std::uint64_t> end =
        for_each_line(part_directory + "/" + facts_name, from_offset,
                      [&](std::string_view line) { return parse_fact_line(line, facts); });
    if (!end && end.error().error_number != ENOENT) return end.take_error();
    if (end) facts.end_offset = *end;
    return facts;
}

Result<Snapshot> take_snapshot(const std::string& part_directory, model::Part part,
                               std::uint64_t facts_offset) {
    Snapshot snapshot = {.directory = part_directory, .part = std::move(part)};
    TRY_ASSIGN(snapshot.facts, read_facts(part_directory, facts_offset));
    TRY_ASSIGN(snapshot.pages, open_pages(part_directory, snapshot.part.page_bytes));
    // After the pages, which a writer drops only once a checkpoint covers them.
    TRY_ASSIGN(snapshot.checkpoints, open_checkpoints(part_directory));
    check_page_bytes(snapshot.part, written_bytes(snapshot.pages));
    return snapshot;
}

}  // namespace upc::recording
