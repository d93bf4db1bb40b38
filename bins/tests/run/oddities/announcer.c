#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>

__attribute__((constructor)) static void announce(void) {
    printf("loaded into %s\n", program_invocation_short_name);
    fflush(stdout);
}
