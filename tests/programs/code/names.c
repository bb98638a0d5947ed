/* One function under many names, one name for many functions, and names that are not plain text. */
#include "../harness.h"

#define TEN(text) text text text text text text text text text text
#define NAMED(function, name)                                                                   \
	void function(void);                                                                    \
	__asm__(".text\n.type \"" name "\", @function\n\"" name "\":\n.globl " #function        \
		"\n" #function                                                                  \
		": .cfi_startproc; mov $300000, %ecx; 1: dec %ecx; jnz 1b; ret; .cfi_endproc\n" \
		".size \"" name "\", . - " #function)

/* The assembler cannot spell the worst ones, so the test patches those in over the X's. */
NAMED(call_escape, "evil_XXXXXXXXXXXXXXXX_escape");
NAMED(call_markup, "evil_<b>&'x';y z,w");
NAMED(call_formula, "=evil_formula(1+1)");
NAMED(call_long, "evil_" TEN(TEN(TEN("abcdef"))));

long first_entry(long calls);
long second_entry(long calls);
long third_entry(long calls);

static REAL long twin(long value)
{
	return value + 2;
}

REAL long original(long value)
{
	return value + 3;
}

long alias_one(long value) __attribute__((alias("original")));
long alias_two(long value) __attribute__((alias("original")));

int main(int argc, char **argv)
{
	size_t (*volatile length)(const char *) = strlen;
	void *(*volatile copy)(void *, const void *, size_t) = memcpy;
	char buffer[64];
	long sum = first_entry(3) + second_entry(5) + third_entry(7);

	for (long i = 0; i < 11; i++)
		sum += twin(i) + alias_one(i) + alias_two(i) + original(i);
	for (long i = 0; i < 1000; i++)
		sum += (long)length(copy(buffer, "some text", 10));
	do {
		call_escape();
		call_markup();
		call_formula();
		call_long();
	} while (is_mode(argc, argv, "forever"));
	say("sum", sum);
	return 0;
}
