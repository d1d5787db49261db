#include "uprobe-count/recording/called_pointer.hpp"

namespace upc::recording {

CalledPointer called_pointer(const model::Site& site, const model::Action& action,
                             const EventRecord& record) {
    const std::vector<model::FieldIndex>& inputs = action.inputs;
    const std::uint64_t bias = record.layout.address.number(record.bytes) - site.address.value;
    const std::uint64_t first = record.number(inputs[0]);
    if (inputs.size() == 1) return {first, false, bias};

    constexpr std::size_t pointer_bytes = sizeof(std::uint64_t);
    const Bytes head =
        inputs.size() > 2 ? record.layout.fields[inputs[2]].bytes(record.bytes) : Bytes();
    if (first < head.size() / pointer_bytes) {
        return {load<std::uint64_t>(&head[first * pointer_bytes]), false, bias};
    }
    const model::CallSite& call = *action.call;
    return {record.number(inputs[1]) + call.table_offset + first * call.table_scale, true, bias};
}

}  // namespace upc::recording
