/* Functions that start with what must not be probed, and data that looks like code. */
#include "../harness.h"

#define FUNCTION(name, body)                                                              \
	long name(long *value);                                                           \
	__asm__(".text\n.p2align 4\n.globl " #name "\n.type " #name ", @function\n" #name \
		":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ", . - " #name)

FUNCTION(odd_lock, "lock incq (%rdi); mov (%rdi), %rax; ret");
FUNCTION(odd_avx, "vpcmpeqb %ymm0, %ymm0, %ymm0; vpmovmskb %ymm0, %eax; vzeroupper; ret");
FUNCTION(odd_vzeroupper, "vzeroupper; mov $7, %eax; ret");
FUNCTION(odd_syscall, "syscall; ret");
FUNCTION(via_syscall, "mov $102, %eax; jmp odd_syscall");
FUNCTION(odd_pushf, "pushf; .cfi_adjust_cfa_offset 8; pop %rax; .cfi_adjust_cfa_offset -8\n"
		    "and $0x100, %eax; ret");
FUNCTION(odd_loop_head, "1: incq (%rdi); testb $7, (%rdi); jnz 1b; mov (%rdi), %rax; ret");
FUNCTION(odd_repeat, "mov $8, %ecx; mov %rdi, %rsi; rep movsb; mov $3, %eax; ret");
FUNCTION(odd_long_nop, "nopl 0(%rax, %rax); mov $4, %eax; ret");
/* The skipped bytes read as "ret", and are the function's result. */
FUNCTION(odd_data, "mov 1f(%rip), %rax; jmp 2f; 1: .quad 0xc3c3c3c3c3c3c3; 2: ret");
/* The same behind a jump table, where they cannot be told from a case. */
FUNCTION(odd_table_data, "lea 2f(%rip), %rax; xor %ecx, %ecx; add %rcx, %rax; jmp *%rax\n"
			 "1: .quad 0xc3c3c3c3c3c3c3c3; 2: mov 1b(%rip), %rax; shr $8, %rax; ret");
FUNCTION(odd_lock_skip, "cmpq $0, (%rdi); jne 1f; lock; 1: incq (%rdi); mov $5, %eax; ret");
/* Its entry probe goes on the jump, when sp is in a page that nothing has touched. */
FUNCTION(odd_fresh_page, "sub $504, %rsp; .cfi_adjust_cfa_offset 504; jmp 1f\n"
			 "1: dec %rdi; jz 2f; call odd_fresh_page\n"
			 "2: add $504, %rsp; .cfi_adjust_cfa_offset -504; ret");
FUNCTION(odd_only_return, "ret");
/* Leaves through a conditional jump to libc when the value is odd. */
FUNCTION(odd_conditional_exit, "mov (%rdi), %rdi; test $1, %dil; jnz labs@PLT; mov $6, %eax; ret");

int main(void)
{
	long (*const functions[])(long *) = {
		odd_lock,     via_syscall, odd_pushf,	   odd_loop_head, odd_repeat,
		odd_long_nop, odd_data,	   odd_table_data, odd_lock_skip, odd_conditional_exit
	};
	int has_avx = __builtin_cpu_supports("avx2");
	unsigned long sum = 0;

	for (long i = 0; i < 20; i++) {
		for (size_t j = 0; j < sizeof(functions) / sizeof(functions[0]); j++) {
			long value = i;

			sum = sum * 31 + (unsigned long)functions[j](&value);
		}
		odd_only_return(NULL);
		sum += has_avx ? (unsigned long)(odd_avx(NULL) + odd_vzeroupper(NULL)) : 0;
	}
	odd_fresh_page((long *)400);
	say("sum", (long)(sum >> 1));
	say("avx", has_avx != 0);
	return 0;
}
