// Files as a recording stores them, and a process to map them into. None of them is on a disk.
#pragma once

#include <gtest/gtest.h>

#include "src/stacks/processes.hpp"

namespace upc::stacks {

class Machine : public ::testing::Test {
public:
    // Each file has one segment of code, of two pages.
    static constexpr std::uint64_t code_address = 0x1000;
    static constexpr std::uint64_t code_bytes = 0x2000;
    static constexpr std::int32_t pid = 7;

    CodeIndex* store(const std::string& path, std::vector<model::CodeNote> notes = {},
                     std::uint64_t changed_ns = 0) {
        const std::string id = fmt::format("{}@{}", path, changed_ns);
        files.add_stored({{.name = path,
                           .path = path,
                           .id = id,
                           .changed_ns = changed_ns,
                           .segments = {{{code_address}, {code_address}, code_bytes}},
                           .notes = std::move(notes)}});
        return files.with_id(path, id);
    }

    static model::Mapping mapping(const std::string& path, std::uint64_t bias,
                                  std::uint64_t time_ns = 0) {
        return {time_ns,        pid, bias + code_address, bias + code_address + code_bytes,
                {code_address}, path};
    }

    model::Part part;
    CodeFiles files{part, false};
    SeenMappings seen;
    Process process{{files, seen, pid, 0}};
};

}  // namespace upc::stacks
