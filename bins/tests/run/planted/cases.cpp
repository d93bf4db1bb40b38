// Catch2 and doctest spell these alike. The build includes the framework's header.
#include "faults.hpp"

TEST_CASE("before") { CHECK(1 + 1 == 2); }

TEST_CASE("planted, \"quoted\"") {
  int value = answer();
  CHECK(value == 42);
}

TEST_CASE("after") { CHECK(2 + 2 == 4); }
