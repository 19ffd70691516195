#pragma once

#include <cstdio>

namespace localsgd {

inline int failures = 0;

inline void expect(bool holds, const char* what) {
  std::printf("%s %s\n", holds ? "ok    " : "FAILED", what);
  failures += !holds;
}

// It is in crew_test.cc.
void testCrews();

}  // namespace localsgd
