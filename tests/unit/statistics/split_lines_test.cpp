#include <gmock/gmock.h>

#include "../pairing/script.hpp"

namespace upc::testing {
namespace {

class HeaviestKeys : public ::testing::Test, public Script {
public:
    void call_for(const Function& called, std::uint64_t duration_ns) {
        call(called, now_ns, now_ns + duration_ns);
        now_ns += duration_ns + 1;
    }

    // Each line's key, its calls with their mark, and its sum.
    [[nodiscard]] std::vector<std::string> lines(statistics::Query query) const {
        std::vector<std::string> found;
        for (const statistics::ReportRow& line : report(std::move(query)).rows) {
            found.push_back(fmt::format("{} {} {}{} {}", line.name,
                                        line.other_keys ? -1 : line.keys[0].integer,
                                        line.summary.calls().mark(), line.summary.calls().value,
                                        line.sums[0].sum.value().integer));
        }
        return found;
    }

    Function f = function("f");
    Function g = function("g");
    std::uint64_t now_ns = 0;
};

using ::testing::ElementsAre;

TEST_F(HeaviestKeys, AreThoseThatTheReportIsSortedBy) {
    for (const std::uint64_t duration_ns : {1, 1, 1, 2, 30, 40}) call_for(f, duration_ns);
    statistics::Query query{.by = {"duration"}, .sums = {"100 / duration"}, .max_keys = 2};
    EXPECT_THAT(lines(query), ElementsAre("f 30 1 3", "f 40 1 2", "f -1 4 350"));
    query.weight = "sum(100 / duration)";
    EXPECT_THAT(lines(query), ElementsAre("f 1 3 300", "f 2 1 50", "f -1 2 5"));
    query.weight = "calls";
    query.max_keys = 1;
    EXPECT_THAT(lines(query), ElementsAre("f 1 3 300", "f -1 3 55"));
}

TEST_F(HeaviestKeys, AreExactOrMarkedWhenMemoryRunsShort) {
    constexpr std::uint64_t light_keys = 61'000;
    call_for(g, 1);
    call_for(f, 1);          // goes
    call_for(f, 9'000'000);  // stays
    for (std::uint64_t key = 0; key < light_keys; ++key) call_for(f, 100 + key);
    call_for(f, 8'000'000);  // comes late
    call_for(f, 7'000'001);  // has the key of the one that went
    EXPECT_THAT(lines({.by = {"duration % 7000000"}, .sums = {"duration"}, .max_keys = 3}),
                ElementsAre("f 1 >=1 7000001", "f 1000000 1 8000000", "f 2000000 1 9000000",
                            fmt::format("f -1 {} {}", light_keys + 1,
                                        light_keys * (light_keys + 199) / 2 + 1),
                            "g 1 1 1"));
}

}  // namespace
}  // namespace upc::testing
