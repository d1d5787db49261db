#pragma once

#include <utility>
#include <vector>

#include "src/plan/code.hpp"

namespace upc::plan {

// One function at `start`, with no symbols or frame information. Its calls lead to "elsewhere".
class BareCode final : public Code {
public:
    static constexpr LinkAddress start{0x1000};

    explicit BareCode(std::vector<std::uint8_t> bytes) : bytes_(std::move(bytes)) {}

    void add_arrival(LinkAddress to) { arrivals_.push_back({to}); }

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
    [[nodiscard]] bool is_cold_piece(LinkAddress /*address*/) const override { return false; }
    [[nodiscard]] std::optional<dwarf::FrameRule> rule_at(LinkAddress /*address*/) const override {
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
    [[nodiscard]] std::vector<Arrival> arrivals(AddressRange /*range*/) const override {
        return arrivals_;
    }

private:
    std::vector<std::uint8_t> bytes_;
    std::vector<Arrival> arrivals_;
};

}  // namespace upc::plan
