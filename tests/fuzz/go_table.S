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
	.quad names - table, units - table, files - table, values - table, functions - table
names:	.asciz "main.first"
name2:	.asciz "main.second"
units:	.long 0
files:	.asciz "main.go"
values:	.byte 0, 2, 1, 16, 1, 15, 2, 0
functions:
	.long 0, record1 - functions, second - first, record2 - functions, last - first
record1:
	.long 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0
record2:
	.long second - first, name2 - names, 0, 0, 1, 0, 0, 0, 0, 0, 0
end:

	.data
	.balign 8
moduledata:
	.quad table
	.quad names, units - names, units - names
	.quad units, files - units, files - units
	.quad files, values - files, values - files
	.quad values, functions - values, functions - values
	.quad functions, end - functions, end - functions
	.quad functions, 3, 3
	.quad 0, first, last, first, last

	.section .note.GNU-stack, "", @progbits
