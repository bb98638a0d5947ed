/* The names of the kernel's functions, as they were when the run began. Any thread may read them.
 */
#ifndef KERNEL_KERNEL_SYMBOLS_H
#define KERNEL_KERNEL_SYMBOLS_H

#include <stdbool.h>
#include <stdint.h>

#define KERNEL_SYMBOLS_PATH "/proc/kallsyms"

struct kernel_symbols;

/* Never NULL. It takes a twentieth of a second or more, which the kernel spends on the list. */
struct kernel_symbols *kernel_symbols_read(const char *path);
void kernel_symbols_destroy(struct kernel_symbols *symbols);

/* Whether the kernel has withheld the addresses. NULL counts as that, here and below. */
bool kernel_symbols_are_hidden(const struct kernel_symbols *symbols);
/* Without the suffix of a compiler's clone. NULL if it is in no known function. */
const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address);

#endif
