#include "part_json.hpp"

#include "format_1.hpp"
#include "json_archive.hpp"
#include "limits.hpp"
#include "members.hpp"
#include "uprobe-count/backends/backends.hpp"

namespace upc::recording {

void members(auto& archive, Marker& marker) {
    archive("format", marker.format);
    archive("version", marker.version);
    archive("job", marker.job);
}

namespace {

std::string line_of(const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <class Items>
void append_lines(std::string& text, const char* key, const Items& items,
                  const machine::Machine* machine = nullptr) {
    for (const auto& item : items) text += line_of({{key, JsonWriter(machine).encode(item)}});
}

// Copying and comparing JSON recurse, so what is nested without end must not get that far.
bool nested_too_deeply(std::string_view text) {
    constexpr int max_depth = 64;
    int depth = 0;
    bool quoted = false;
    for (std::size_t at = 0; at < text.size() && depth <= max_depth; ++at) {
        const char c = text[at];
        if (c == '\\') ++at;
        if (c == '"') quoted = !quoted;
        if (!quoted) depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    }
    return depth > max_depth;
}

Result<> read_object(std::string_view text, const std::function<void(JsonReader&)>& read,
                     const machine::Machine* machine = nullptr) {
    if (nested_too_deeply(text)) return error("its JSON is nested too deeply");
    const Json json = Json::parse(text, nullptr, false);
    if (!json.is_object()) return error("it is not a JSON object");
    JsonReader reader(json, machine);
    read(reader);
    if (reader.bad_key().empty()) return {};
    return error("the value of \"{}\" is of the wrong kind or out of range", reader.bad_key());
}

template <class T>
void read_item(JsonReader& reader, const char* key, std::vector<T>& items) {
    std::optional<T> item;
    reader(key, item);
    if (item) items.push_back(std::move(*item));
}

}  // namespace

std::string marker_text(const Marker& marker) {
    Json json = JsonWriter().encode(marker);
    // An empty job is still one: some launchers give their ranks no name for it.
    if (marker.job) json["job"] = JsonWriter().encode(*marker.job);
    return line_of(json);
}

std::optional<Marker> parse_marker(std::string_view text) {
    Marker marker{.format = {}};
    const Result<> read = read_object(text, [&](JsonReader& reader) { members(reader, marker); });
    if (!read || marker.format != Marker().format) return std::nullopt;
    return marker;
}

std::string manifest_text(const model::Part& part, std::uint64_t stored_page_bytes) {
    auto manifest = JsonWriter().encode(part);
    manifest["machine"] = backends::machine_of(part.plan).name();
    manifest["stored_page_bytes"] = stored_page_bytes;
    return line_of(manifest);
}

Result<> parse_manifest(std::string_view text, model::Part& part) {
    part.plan.machine = format_1::default_machine;
    return read_object(text, [&](JsonReader& reader) { members(reader, part); });
}

std::string plan_text(const model::Plan& plan) {
    std::string text;
    append_lines(text, "binary", plan.binaries);
    append_lines(text, "row", plan.rows);
    append_lines(text, "site", plan.sites, &backends::machine_of(plan));
    append_lines(text, "skipped", plan.skipped);
    return text;
}

Result<> parse_plan_line(std::string_view line, model::Plan& plan) {
    const auto read = [&](JsonReader& reader) {
        read_item(reader, "binary", plan.binaries);
        read_item(reader, "row", plan.rows);
        read_item(reader, "site", plan.sites);
        read_item(reader, "skipped", plan.skipped);
    };
    TRY(read_object(line, read, &backends::machine_of(plan)));
    if (plan.binaries.size() > max_binaries || plan.rows.size() > max_rows ||
        plan.skipped.size() > max_rows || plan.sites.size() > max_sites) {
        return error("it is past the limits of {} binaries, {} rows and {} sites", max_binaries,
                     max_rows, max_sites);
    }
    return {};
}

std::string facts_text(std::span<const model::TaskFact> tasks,
                       std::span<const model::Mapping> mappings) {
    std::string text;
    append_lines(text, "task", tasks);
    append_lines(text, "mapping", mappings);
    return text;
}

std::string code_text(std::span<const model::CodeFile> files) {
    std::string text;
    for (const model::CodeFile& file : files) {
        append_lines(text, "file", std::span(&file, 1));
        append_lines(text, "note", file.notes);
    }
    return text;
}

Result<> parse_code_line(std::string_view line, std::vector<model::CodeFile>& files) {
    return read_object(line, [&](JsonReader& reader) {
        read_item(reader, "file", files);
        if (!files.empty()) read_item(reader, "note", files.back().notes);
    });
}

Result<> parse_fact_line(std::string_view line, StoredFacts& facts) {
    return read_object(line, [&](JsonReader& reader) {
        read_item(reader, "task", facts.tasks);
        read_item(reader, "mapping", facts.mappings);
    });
}

}  // namespace upc::recording
