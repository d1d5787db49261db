#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <span>

#include "backend.hpp"

namespace upc::x86_64 {

inline ZydisDecoder long_mode_decoder() {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return decoder;
}

// An instruction as Zydis sees it.
struct Decoded {
    ZydisDecodedInstruction info;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> storage;

    bool read(Bytes code) {
        const ZydisDecoder decoder = long_mode_decoder();
        return ZYAN_SUCCESS(
            ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &info, storage.data()));
    }

    // The hidden ones too.
    [[nodiscard]] std::span<const ZydisDecodedOperand> operands() const {
        return {storage.data(), info.operand_count};
    }
    [[nodiscard]] bool has(ZydisInstructionAttributes any) const {
        return (info.attributes & any) != 0;
    }
};

Probing probing_of(const Decoded& decoded);

}  // namespace upc::x86_64
