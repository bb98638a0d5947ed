/*
 * A library of the shape that glibc has from 2.41: every blocking call goes through one function
 * that takes the system call's number as an argument. Stripped, that function has no name.
 */
#include "../harness.h"

#include <sys/syscall.h>

static REAL long relay(long first, long second, long third, long fourth, long fifth, long sixth,
		       long number)
{
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return number + fourth + fifth + sixth;
}

REAL long wait_for_input(void)
{
	char byte;
	long result = relay(STDIN_FILENO, (long)&byte, 1, 0, 0, 0, SYS_read);

	KEEP_FRAME();
	return result;
}
