#include "uprobe-count/sets/set_store.hpp"

#include <gtest/gtest.h>

namespace upc::sets {
namespace {

TEST(SetMetadata, ReadsBackAndNamesOnlyASet) {
    const SetMetadata metadata = {"upc_set_00ff", false, {3, 0, 9}, 12};
    const std::optional<SetMetadata> read = parse_metadata(format_metadata(metadata));
    EXPECT_EQ(read->baseline, metadata.baseline);
    EXPECT_EQ(read->stored_events, 12U);
    EXPECT_FALSE(read->hits_are_exact);
    EXPECT_FALSE(parse_metadata("probe_libc\nexact\n"));
    EXPECT_FALSE(parse_metadata("upc_set_/../x\nexact\n"));
}

}  // namespace
}  // namespace upc::sets
