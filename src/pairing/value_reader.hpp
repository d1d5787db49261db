#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "uprobe-count/filter/condition.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/pairing/call.hpp"
#include "uprobe-count/pairing/stack_walker.hpp"
#include "uprobe-count/types/decoder.hpp"

namespace upc::pairing {

// Decodes the values of one part's calls, when a sink asks for them.
class ValueReader {
public:
    explicit ValueReader(const model::Part& part) : part_(part) { update(); }

    // After the plan has grown.
    void update();
    // It names the pointers into other files than the probed one. May be null.
    void use_walker(StackWalker* walker) { walker_ = walker; }

    // Whether each binary that has values has types to decode them with.
    [[nodiscard]] bool has_all_types() const;
    [[nodiscard]] std::size_t key_count(model::RowIndex row) const { return sources_[row].size(); }
    [[nodiscard]] std::optional<model::Value> read(const Call& call, std::size_t key) const;
    // A pointer to characters is then just an address.
    [[nodiscard]] std::optional<model::Value> read_as_address(const Call& call,
                                                              std::size_t key) const;
    [[nodiscard]] bool read_at_exit(model::RowIndex row, std::size_t key) const {
        return sources_[row][key] != Source::entry;
    }
    // Its type lasts as long as this does.
    [[nodiscard]] filter::Key describe(std::string name, const model::Site& site,
                                       const model::Recipe& recipe) const;

private:
    enum class Source : std::uint8_t { nowhere, entry, exit };

    [[nodiscard]] std::optional<model::Value> read(const SiteRecord& record, model::RowIndex row,
                                                   std::size_t key, bool as_address = false) const;
    [[nodiscard]] const Result<std::unique_ptr<types::Decoder>>& decoder(
        std::uint32_t binary) const;

    const model::Part& part_;
    StackWalker* walker_ = nullptr;
    std::vector<std::vector<Source>> sources_;  // by row and key
    // Made on first use: most reports decode nothing.
    mutable std::vector<std::optional<Result<std::unique_ptr<types::Decoder>>>> decoders_;
    mutable std::vector<Bytes> inputs_;
};

}  // namespace upc::pairing
