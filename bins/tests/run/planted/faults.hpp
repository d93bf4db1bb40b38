// The fault that the variable PLANT names.
#include <csignal>
#include <cstdlib>
#include <string>
#include <unistd.h>

inline bool is_planted(const char *name) {
  const char *planted = std::getenv("PLANT");
  return planted && std::string(planted) == name;
}

inline void wait_for_kernel() {
  for (;;) pause();
}

inline int answer() {
  if (is_planted("crash")) std::raise(SIGSEGV);
  if (is_planted("hang")) wait_for_kernel();
  int *values = new int[4]();
  int value = values[is_planted("overflow") ? 4 : 0];
  delete[] values;
  return value + (is_planted("assertion") ? 41 : 42);
}
