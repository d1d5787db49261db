#pragma once

#include <utility>
#include <vector>

#include "uprobe-count/code/code.hpp"
#include "uprobe-count/x86_64/x86_64.hpp"

namespace upc::code {

// One function at `start`, with no symbols or frame information. Its calls lead to "elsewhere".
class BareCode final : public Code {
public:
    static constexpr LinkAddress start{0x1000};

    explicit BareCode(std::vector<std::uint8_t> bytes)
        : Code(x86_64::backend()), bytes_(std::move(bytes)) {}

    void add_way_in(LinkAddress to) { ways_in_.push_back({to}); }

    [[nodiscard]] Bytes bytes_from(LinkAddress address) const override {
        return extent_at(address) ? Bytes(bytes_).subspan(address - start) : Bytes();
    }
    [[nodiscard]] std::optional<AddressRange> extent_at(LinkAddress address) const override {
        const AddressRange whole{start, start + bytes_.size()};
        return whole.contains(address) ? std::optional(whole) : std::nullopt;
    }
    [[nodiscard]] Start start_at(LinkAddress address) const override {
        return address == start || !extent_at(address) ? Start::function : Start::none;
    }
    [[nodiscard]] bool is_in_cold_piece(LinkAddress /*address*/) const override { return false; }
    [[nodiscard]] std::vector<LinkAddress> functions_around(
        LinkAddress /*address*/) const override {
        return {start};
    }
    [[nodiscard]] std::optional<machine::FrameRule> rule_at(
        LinkAddress /*address*/) const override {
        return std::nullopt;
    }
    [[nodiscard]] std::optional<std::vector<LinkAddress>> landing_pads(
        LinkAddress /*address*/) const override {
        return std::vector<LinkAddress>();
    }
    [[nodiscard]] std::optional<LinkAddress> pointer_at(LinkAddress /*slot*/) const override {
        return std::nullopt;
    }
    [[nodiscard]] Destination destination_of(const Instruction& transfer) const override {
        if (transfer.target == start) return {start, "self"};
        return {std::nullopt, transfer.target ? "elsewhere" : ""};
    }
    [[nodiscard]] std::vector<WayIn> ways_into(AddressRange /*range*/) const override {
        return ways_in_;
    }

private:
    std::vector<std::uint8_t> bytes_;
    std::vector<WayIn> ways_in_;
};

}  // namespace upc::code
