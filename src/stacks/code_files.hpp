#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "uprobe-count/model/code_file.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/resolve/binary.hpp"

namespace upc::stacks {

inline constexpr const char* signal_frame_name = "<signal handler called>";

// One version of one file. It answers from what was stored, or else from the file if that is still
// the same.
class CodeIndex {
public:
    struct Entry {
        model::CodeNote note;
        bool is_known = false;                 // false where the file was needed and is gone
        std::vector<std::uint32_t> frame_ids;  // for Backtraces to fill
    };

    CodeIndex(model::CodeFile facts, resolve::OpenOptions options);

    // Without the notes.
    [[nodiscard]] const model::CodeFile& facts() const { return facts_; }
    [[nodiscard]] model::CodeFile to_store() const;
    void add_notes(std::vector<model::CodeNote> notes);
    Entry& at(model::LinkAddress address);
    // The global or function there, as in "table+16". Empty if there is none, or the file is gone.
    std::string symbol_at(model::LinkAddress address);
    // Holds on to the file, whatever happens to its name.
    bool open();
    // Reads the debug information now, which may take a while.
    bool load();
    // Null if the file is gone.
    resolve::Binary* binary() { return open() ? binary_.get() : nullptr; }

private:
    [[nodiscard]] model::CodeNote examine(model::LinkAddress address) const;

    model::CodeFile facts_;
    resolve::OpenOptions options_;
    bool has_tried_ = false;
    std::unique_ptr<resolve::Binary> binary_;
    std::unordered_map<std::uint64_t, Entry> entries_;
};

// The files that the stacks of one part pass through. What it hands out lives as long as it does.
class CodeFiles {
public:
    // The part may change, and must outlive this. A `writer` of it sees the traced machine's files.
    CodeFiles(const model::Part& part, bool is_writer) : part_(part), is_writer_(is_writer) {}

    [[nodiscard]] const model::Part& part() const { return part_; }
    void add_stored(std::vector<model::CodeFile> stored);
    [[nodiscard]] std::vector<model::CodeFile> to_store() const;

    // probed() never gives null. The other two do where there is no such file.
    CodeIndex* probed(std::uint32_t binary);
    CodeIndex* with_id(const std::string& path, const std::string& id);
    // Without an id to check, a file counts only if it has not changed since the time.
    CodeIndex* as_of(const std::string& name, std::uint64_t time_ns);

private:
    CodeIndex* add(model::CodeFile facts);
    void read_from_disk(const std::string& name);
    [[nodiscard]] std::vector<std::string> places_for(const std::string& name) const;
    [[nodiscard]] resolve::OpenOptions options_for(const std::string& path) const;

    const model::Part& part_;
    bool is_writer_;
    bool has_stored_ = false;
    std::deque<CodeIndex> files_;
    std::map<std::string, std::vector<CodeIndex*>> by_name_;
    std::map<std::string, bool> was_read_;
};

}  // namespace upc::stacks
