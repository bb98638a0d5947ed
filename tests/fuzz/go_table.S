/* A seed: the least that looks like a Go 1.20 program. Real ones are too large to mutate well. */
	.text
	.globl entry
first:	push %rbp
	pop %rbp
	jmp second
entry:
second:	ret
last:

	.section .gopclntab, "a"
table:	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 2, 0, 0
	.quad names - table, 0, 0, values - table, functions - table
names:	.asciz "main.first"
name2:	.asciz "main.second"
values:	.byte 0, 2, 1, 16, 1, 15, 2, 0
functions:
	.long 0, record1 - functions, second - first, record2 - functions, last - first
record1:
	.long 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0
record2:
	.long second - first, name2 - names, 0, 0, 1, 0, 0, 0, 0, 0, 0

	.section .note.GNU-stack, "", @progbits
