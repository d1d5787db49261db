#pragma once

#include <string>
#include <vector>

#include "src/values/object.hpp"

namespace upc::values {

// struct node { int id; unsigned kind : 3, level : 5; node* next; char* name; short sizes[4]; }
class SampleTypes {
public:
    SampleTypes() {
        node_ = {.kind = model::Type::Kind::structure, .name = "struct node", .size_bytes = 32};
        node_pointer_ = model::pointer_to(node_);
        node_.members = {{"id", &store_.integer(4, true), 0},
                         {"kind", &store_.integer(4, false), 32, 3},
                         {"level", &store_.integer(4, false), 35, 5},
                         {"next", &node_pointer_, 64},
                         {"name", &store_.string(), 128},
                         {"sizes", &store_.array(store_.integer(2, true), 4), 192}};
    }

    TypeStore& store() { return store_; }
    [[nodiscard]] const model::Type& node() const { return node_; }
    [[nodiscard]] const model::Type& node_pointer() const { return node_pointer_; }

    const model::Type& record(std::string name, std::uint64_t size_bytes,
                              std::vector<model::Member> members) {
        return store_.keep({.kind = model::Type::Kind::structure,
                            .name = std::move(name),
                            .size_bytes = size_bytes,
                            .members = std::move(members)});
    }

private:
    TypeStore store_;
    model::Type node_;
    model::Type node_pointer_;
};

// Any register will do.
inline model::Term some_register() {
    return model::Term::of(static_cast<model::Register>(5));
}

}  // namespace upc::values
