#include "source_text.hpp"

#include <sys/stat.h>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::resolve {
namespace {

// Copying a tree gives its files times some way apart, in no useful order.
constexpr std::int64_t edit_margin_seconds = 2;

std::vector<std::string> places_for(const OpenOptions& options, std::string_view path) {
    std::vector<std::string> places;
    // A moved tree keeps some last components of each path. The more that agree, the surer.
    for (std::string_view tail = path; !options.source_dir.empty();) {
        if (!tail.starts_with('/'))
            places.push_back(fmt::format("{}/{}", options.source_dir, tail));
        const std::size_t slash = tail.find('/');
        if (slash == std::string_view::npos) break;
        tail.remove_prefix(slash + 1);
    }
    if (!options.search.root.empty() && path.starts_with('/'))
        places.push_back(options.search.root + std::string(path));
    places.emplace_back(path);
    return places;
}

std::vector<std::string> split_lines(std::string_view text) {
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    std::vector<std::string> lines;
    while (!text.empty()) {
        std::string_view line = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(line.size() + 1, text.size()));
        if (line.ends_with('\r')) line.remove_suffix(1);
        lines.emplace_back(line);
    }
    return lines;
}

std::string without_blanks(std::string_view text) {
    std::string kept(text);
    std::erase_if(kept, [](char c) { return c == ' ' || c == '\t'; });
    return kept;
}

}  // namespace

Result<SourceText> find_source(const Binary& binary, std::string_view compiled_path) {
    const OpenOptions& options = binary.options();
    for (const std::string& place : places_for(options, compiled_path)) {
        struct stat status {};
        if (::stat(place.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
        TRY_ASSIGN(const std::string text, read_file(place));
        const auto built =
            static_cast<std::int64_t>(binary.file().identity().modified_ns / 1'000'000'000);
        return SourceText{
            place, split_lines(text),
            place == compiled_path && status.st_mtim.tv_sec > built + edit_margin_seconds};
    }
    Diagnostic problem = error("cannot find the source file {}", compiled_path);
    if (!options.source_dir.empty()) {
        problem.notes.push_back(
            fmt::format("no last part of that path is under {} either", options.source_dir));
    }
    return std::move(problem).hint("name the top of the source tree with --source-dir DIR");
}

Result<SourceText> read_source(Binary& binary, std::string_view compiled_path) {
    Result<SourceText> source = find_source(binary, compiled_path);
    if (source && source->is_newer) {
        binary.warn(
            error("{} is newer than {}, so its lines may have moved", source->path, binary.path())
                .hint("build again if it was edited"));
    }
    return source;
}

bool matches_lazily(std::string_view glob, std::string_view line) {
    const std::string text = without_blanks(line);
    std::string pattern = without_blanks(glob);
    if (glob_matches(pattern, text)) return true;
    // In source code, brackets are more often a subscript than a set of characters.
    for (std::size_t at = 0; (at = pattern.find('[', at)) != std::string::npos; ++at) {
        if (at == 0 || pattern[at - 1] != '\\') pattern.insert(at++, 1, '\\');
    }
    return glob_matches(pattern, text);
}

}  // namespace upc::resolve
