#include <gtest/gtest.h>

#include "faults.hpp"

TEST(Sums, Before) { EXPECT_EQ(2, 1 + 1); }
TEST(Sums, Planted) { EXPECT_EQ(42, answer()); }
TEST(Sums, Skipped) { GTEST_SKIP() << "no GPU"; }

class Many : public testing::TestWithParam<int> {};
TEST_P(Many, Pass) { EXPECT_GE(GetParam(), 0); }
INSTANTIATE_TEST_SUITE_P(All, Many, testing::Range(0, 40));
