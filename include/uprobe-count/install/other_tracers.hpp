// A hit runs the handler of every tracer that probes the instruction. The calibration measures only
// ours, so the others' cost stays in the times, and their reader must be told.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "uprobe-count/install/session.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::install {

// Each function adds one warning to the part if it finds another tracer, and the part has times.
class OtherTracers {
public:
    // Call it before the part's sites are enabled. It finds the breakpoints that are there already,
    // those of BPF programs too.
    void look_before_enabling(const Session& session, model::Part& part);
    // Finds the events of other owners that have been hit since then. It reads every definition.
    void look(const Session& session, model::Part& part) const;
    // The same, but at most once a second, and more seldom if it takes long.
    void look_now_and_then(const Session& session, model::Part& part);

private:
    std::map<std::string, std::uint64_t> earlier_hits_;  // by GROUP/EVENT
    std::uint64_t next_look_ns_ = 0;
};

}  // namespace upc::install
