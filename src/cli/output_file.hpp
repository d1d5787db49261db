#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "uprobe-count/base/file.hpp"

namespace upc::cli {

// A file that the user named for a command's output; "-" is stdout. It holds traced values, so it
// is private, and under sudo the caller's. It takes the place of an earlier one only once it is
// whole.
class OutputFile {
public:
    static Result<OutputFile> open(const std::string& path);

    [[nodiscard]] std::FILE* stream() const { return owned_ ? owned_.get() : stdout; }
    [[nodiscard]] bool is_standard_output() const { return !owned_; }
    // Fails if any write did. Without it, a regular file is left as it was.
    Result<> commit();

private:
    struct Closer {
        void operator()(std::FILE* stream) const { std::fclose(stream); }
    };

    std::string path_;
    std::unique_ptr<std::FILE, Closer> owned_;
    bool nameless_ = false;
};

// A file with no name, which vanishes when it is closed: beside `near` if that is given and
// possible, else in the directory for temporary files.
Result<Descriptor> open_scratch_file(const std::string& near = {});

}  // namespace upc::cli
