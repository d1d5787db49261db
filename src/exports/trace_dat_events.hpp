// The kernel's own records would read as `tag=7 f0=0x7ffd1c f1=0x2` in trace-cmd. So a trace.dat
// gets events made for it, named after the probes, with a typed field for each value.
//
// A field cannot say that it holds no number. A value that could not be read therefore makes a
// variant of its event, with the same name and a text in that place, instead of a false 0.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/value.hpp"

namespace upc::exports {

class TraceDatEvents {
public:
    // What fits on a page, after its header and a record's, with room for a count of lost events.
    static constexpr std::size_t max_record_bytes = 4000;

    struct Event {
        std::string system;
        std::string name;
        std::string title;                              // printed first, if `name` had to differ
        std::map<std::string, std::uint16_t> variants;  // by the names and types of their fields
    };

    // With a name that trace-cmd accepts, and that no other probe of the system has.
    Event& event(std::string_view system, std::string_view probe, std::string_view suffix);
    // Replaces `record`, whose size is then a multiple of four. Fails when event ids run out.
    Result<> encode(Event& event, std::int32_t tid, std::span<const model::Value> values,
                    std::string& record);

    // The text of each `format` file, by system.
    [[nodiscard]] const std::map<std::string, std::vector<std::string>>& formats() const {
        return formats_;
    }

private:
    Result<std::uint16_t> variant_of(Event& event, std::span<const model::Value> values);

    std::map<std::string, Event> events_;
    std::set<std::string> names_;
    std::map<std::string, std::vector<std::string>> formats_;
    std::uint16_t last_id_ = 0;
    std::string signature_;
};

}  // namespace upc::exports
