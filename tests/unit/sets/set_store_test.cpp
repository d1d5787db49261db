#include "uprobe-count/sets/set_store.hpp"

#include <gtest/gtest.h>

namespace upc::sets {
namespace {

TEST(Ledger, ReadsBackAndNamesOnlyASet) {
    const Ledger ledger = {"upc_set_00ff", false, {3, 0, 9}, 12};
    const std::optional<Ledger> read = parse_ledger(format_ledger(ledger));
    EXPECT_EQ(read->baseline, ledger.baseline);
    EXPECT_EQ(read->stored_events, 12U);
    EXPECT_FALSE(read->hits_are_exact);
    EXPECT_FALSE(parse_ledger("probe_libc\nexact\n"));
    EXPECT_FALSE(parse_ledger("upc_set_/../x\nexact\n"));
}

}  // namespace
}  // namespace upc::sets
