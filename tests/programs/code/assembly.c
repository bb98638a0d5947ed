/* Frames as hand-written codecs, ciphers and BLAS kernels make them, and one that is huge. */
#include "../harness.h"

#define CALLS 20
#define SPIN "1: imul %rdi, %rcx; dec %rdi; jnz 1b\n"
#define START(name) ".text\n.p2align 4\n.globl " #name "\n.type " #name ", @function\n" #name ":\n"
#define END(name) "\n.size " #name ", . - " #name "\n"
#define FUNCTION(name, body)    \
	void name(long rounds); \
	__asm__(START(name) body END(name))

/* The frame pointer is a plain register. */
FUNCTION(plain, "push %rbp; push %rbx; sub $40, %rsp; xor %ebp, %ebp\n" SPIN
		"add $40, %rsp; pop %rbx; pop %rbp; ret");
/* It aligns the stack, and keeps the old pointer in a register that no compiler would use. */
FUNCTION(in_register, "push %rbx; mov %rsp, %r10; sub $200, %rsp; and $-64, %rsp\n" SPIN
		      "mov %r10, %rsp; pop %rbx; ret");
FUNCTION(on_stack, "mov %rsp, %rax; sub $200, %rsp; and $-64, %rsp; mov %rax, 64(%rsp)\n"
		   "xor %eax, %eax\n" SPIN "mov 64(%rsp), %rsp; ret");
FUNCTION(in_red_zone, "mov %rsp, %rax; sub $200, %rsp; and $-64, %rsp; mov %rax, -8(%rsp)\n"
		      "xor %eax, %eax\n" SPIN "mov -8(%rsp), %rsp; ret");
/* Its table says that it has no frame, and where that leads is a true return address. */
FUNCTION(false_table,
	 ".cfi_startproc; sub $24, %rsp; mov decoy(%rip), %rax; mov %rax, (%rsp)\n" SPIN
	 "add $24, %rsp; ret; .cfi_endproc");
/* Its table has left out a push. */
FUNCTION(wrong_table, ".cfi_startproc; push %rbx; .cfi_adjust_cfa_offset 8; push %rdi\n" SPIN
		      "pop %rdi; pop %rbx; .cfi_adjust_cfa_offset -8; ret; .cfi_endproc");
void sizeless(long rounds);
__asm__(START(sizeless) "push %rbx\n" SPIN "pop %rbx; ret");

void *decoy;

REAL void leave_decoy(void)
{
	decoy = __builtin_return_address(0);
}

REAL void huge(long rounds)
{
	volatile char buffer[2 << 20];

	for (long i = 0; i < rounds; i++)
		buffer[0] = (char)i;
	(void)buffer[0];
}

REAL void encode(void (*kernel)(long), long rounds)
{
	kernel(rounds);
	KEEP_FRAME();
}

REAL void request(long rounds)
{
	void (*const kernels[])(long) = { plain,       in_register, on_stack, in_red_zone,
					  false_table, wrong_table, sizeless, huge };

	for (size_t i = 0; i < sizeof(kernels) / sizeof(kernels[0]); i++)
		encode(kernels[i], rounds);
}

/* With this below it, the copy of the stack's top does not reach the huge frame's caller either. */
REAL void deep_request(long rounds)
{
	volatile char buffer[1 << 20];

	buffer[0] = 0;
	request(rounds + buffer[0]);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	long rounds = is_mode(argc, argv, "brief") ? 2 : 4000000;

	leave_decoy();
	pause_for_test();
	for (int i = 0; i < CALLS; i++)
		(is_mode(argc, argv, "deep") ? deep_request : request)(rounds);
	say("calls", CALLS);
	return 0;
}
