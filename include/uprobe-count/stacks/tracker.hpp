#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/pairing/stack_walker.hpp"
#include "uprobe-count/recording/writer.hpp"

namespace upc::stacks {

// Gives calls their callers and stacks. It reads binaries where the recording does not say enough,
// and costs nothing if none were recorded. `wrappers` add to those of model::Capture.
std::unique_ptr<pairing::StackWalker> make_tracker(std::vector<std::string> wrappers = {});

// The kernel's events that tell a run of libraries that came and went between two readings of
// /proc.
struct LoaderEvent {
    const char* group;
    const char* name;
    const char* filter;
};
std::span<const LoaderEvent> loader_events(const model::Part& part);

// Stores in a part what its stacks need from the binaries, while those are still there.
class CodeSaver {
public:
    // For the pages that are added from now on. Does nothing for a part without callers.
    static Result<CodeSaver> open(recording::Writer& writer, const model::Part& part);
    CodeSaver(CodeSaver&& other) noexcept;
    CodeSaver& operator=(CodeSaver&& other) noexcept;
    ~CodeSaver();

    // Covers the pages added since the last call. Between calls it keeps the binaries open.
    Result<> save(const model::Part& part);

private:
    struct Contents;
    explicit CodeSaver(std::unique_ptr<Contents> contents);
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::stacks
