// A probe belongs to an inode, and traps in every process that maps it. A copy is another inode.
// Bound over the original's path in a mount namespace, its probes reach that namespace alone.
//
// The copies lie in a tmpfs that is mounted only in a namespace of their own, which nobody is in
// and which descriptors keep alive. So they go with their last user, however that ends. A command
// does not enter that namespace, which would lose its root and its current directory. It takes a
// mount of each copy from there into a duplicate of its own.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::process {

class PrivateCopies {
public:
    // Copies the binaries, and tries bind(). Only then does it set their `copy`. It takes
    // CAP_SYS_ADMIN, and changes nothing that another process can see.
    static Result<PrivateCopies> make(std::span<model::ProbedBinary* const> binaries);

    // The copies of a plan that another process has made, by that one's descriptors().
    PrivateCopies(const model::Plan& plan, Descriptor mount_namespace, Descriptor directory);
    [[nodiscard]] std::vector<int> descriptors() const {
        return {namespace_.get(), directory_.get()};
    }

    // Moves the calling thread to a new mount namespace, in which each copy hides its original.
    Result<> bind() const;

private:
    PrivateCopies() = default;
    Result<> fill(std::span<model::ProbedBinary* const> binaries);

    Descriptor namespace_;
    Descriptor directory_;            // the copy of paths_[N] has the name N there
    std::vector<std::string> paths_;  // in the order of the plan
    std::vector<Descriptor> files_;   // of their maker
};

}  // namespace upc::process
