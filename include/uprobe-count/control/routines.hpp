#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::control {

// Copies of one short routine, in a file that only this process has, so that probing them touches
// nobody else. Each is:
//
//     mov %rdi,%rax; push %rbp; pop %rbp; ret
//
// Its argument points to a page of pointers to that page, so any chain of loads from %di succeeds.
class Routines {
public:
    enum class Place : std::uint8_t {
        stepped_entry,
        emulated_entry,
        ret,
        return_probe,  // `r:`, on the emulated entry
    };

    // Fails where the system forbids running code from memory files.
    static Result<Routines> create(std::size_t count);

    [[nodiscard]] const model::Binary& binary() const { return binary_; }
    // Without fields.
    [[nodiscard]] static model::Site site(std::size_t routine, Place place);
    void call(std::size_t routine) const;

private:
    Descriptor file_;
    std::shared_ptr<void> code_;
    std::vector<const void*> pointers_;
    model::Binary binary_;
};

}  // namespace upc::control
