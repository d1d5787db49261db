#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace upc::admin {

struct DoctorCheck {
    enum class Status : std::uint8_t { ok, warning, failed, skipped };

    std::string name;
    Status status = Status::ok;
    std::string detail;
    std::vector<std::string> fixes;
};

// Whether this process can trace here. Fires one real probe, on a file of its own, and leaves
// nothing behind.
std::vector<DoctorCheck> examine_machine();

}  // namespace upc::admin
