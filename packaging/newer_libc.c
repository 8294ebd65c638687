/* For `make dist`, which links the build host's Jansson against glibc 2.17. From glibc 2.38 on, that asks for strtoll()
 * under this name, which differs only in taking binary numbers. */
#include <stdlib.h>

long long newer_strtoll(const char *digits, char **end, int base) __asm__("__isoc23_strtoll");

long long newer_strtoll(const char *digits, char **end, int base) {
    return strtoll(digits, end, base);
}
