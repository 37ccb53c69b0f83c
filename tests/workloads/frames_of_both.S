// The same chain of calls for x86-64 and for arm64. It is never run: tests make up stacks for its labels.
#define FUNCTION(name) .globl name; .type name, %function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name
#define LABEL(name) .globl name; .type name, %object; name:
	.text
#ifdef __x86_64__
FUNCTION(_start)
	.cfi_undefined rip
	call outer
LABEL(in_start)
	hlt
END(_start)

FUNCTION(outer)
	sub $24, %rsp
	.cfi_def_cfa_offset 32
	call leaf
LABEL(in_outer)
	add $24, %rsp
	.cfi_def_cfa_offset 8
	ret
END(outer)

FUNCTION(leaf)
	syscall
LABEL(in_leaf)
	ret
END(leaf)
#else
	.arch armv8.3-a+pauth
FUNCTION(_start)
	.cfi_undefined x30
	bl outer
LABEL(in_start)
	blr x1
LABEL(after_indirect_call)
	bl late_table
LABEL(after_late_table)
	bl unlisted
LABEL(after_unlisted)
	brk #0
END(_start)

// As GCC lays a frame out, with its record at the bottom.
FUNCTION(outer)
	paciasp
	.cfi_escape 0x2d // DW_CFA_AARCH64_negate_ra_state
	stp x29, x30, [sp, #-32]!
	.cfi_def_cfa_offset 32
	.cfi_offset x29, -32
	.cfi_offset x30, -24
	mov x29, sp
	bl leaf
LABEL(in_outer)
	blr x2
LABEL(after_call_of_jit_code)
	ldp x29, x30, [sp], #32
	.cfi_restore x29
	.cfi_restore x30
	.cfi_def_cfa_offset 0
	retaa
END(outer)

FUNCTION(leaf)
	svc #0
LABEL(in_leaf)
	ret
END(leaf)

// As LLVM 14 describes a frame: once, after the prologue.
FUNCTION(late_table)
	sub sp, sp, #48
LABEL(in_prologue)
	stp x29, x30, [sp, #32]
	add x29, sp, #32
	.cfi_def_cfa x29, 16
	.cfi_offset x30, -8
	.cfi_offset x29, -16
	bl leaf
	ldp x29, x30, [sp, #32]
LABEL(in_epilogue)
	add sp, sp, #48
	ret
END(late_table)

FUNCTION(probing)
	sub x9, sp, #64
LABEL(before_probes)
	nop
1:	sub sp, sp, #32
	.cfi_def_cfa x9, 64
	cmp sp, x9
	b.ne 1b
	add sp, sp, #64
	.cfi_def_cfa sp, 0
	ret
END(probing)

	.globl unlisted
	.type unlisted, %function
unlisted:
	str x30, [sp, #-16]!
	sub sp, sp, #32
	bl leaf
LABEL(in_unlisted)
	add sp, sp, #32
	ldr x30, [sp], #16
	ret
	.size unlisted, . - unlisted

	nop
	.globl trampoline
	.type trampoline, %function
trampoline:
	mov x8, #139
	svc #0
	.size trampoline, . - trampoline

FUNCTION(after_trampoline)
	ret
END(after_trampoline)
#endif
