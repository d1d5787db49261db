// No convention is laid out, so only the debug information tells where values are.
#include "backend.hpp"

namespace upc::arm64 {

CallLayout Arm64Backend::lay_out_call(Convention /*convention*/, const Signature& signature) const {
    CallLayout layout;
    layout.parameters.resize(signature.parameters.size());
    layout.results.resize(signature.results.size());
    return layout;
}

model::Location Arm64Backend::nth_integer_argument(Convention /*convention*/,
                                                   std::uint32_t /*index*/) const {
    return model::missing(model::Gap::other, "the calling convention is unknown");
}

Convention Arm64Backend::infer_convention(Convention declared, const Signature& /*signature*/,
                                          const ConventionEvidence& /*evidence*/) const {
    return declared;
}

bool Arm64Backend::has_go_register_abi(Bytes /*runtime_main*/) const {
    return true;
}

Spills Arm64Backend::spills_of(Bytes /*code*/) const {
    return {};
}

model::Location Arm64Backend::usdt_operand(std::string_view /*operand*/,
                                           std::string_view /*all_arguments*/,
                                           const SymbolLookup& /*lookup*/) const {
    return model::missing(model::Gap::other, "the operand is not understood");
}

}  // namespace upc::arm64
