// Frames that invite a wrong walk, for a test that stops at each instruction.
	.text

// Like OpenSSL's bn_gather5, it keeps SP in another register, and its table says that nothing moves.
keeps_sp:
	.cfi_startproc
	lea (%rsp), %r10
	sub $264, %rsp
	and $-16, %rsp
	movq $0, (%rsp)
	jmp 1f
1:	lea (%r10), %rsp
	ret
// The same table entry is right about this function.
second_entry:
	nop
	ret
	.cfi_endproc

// It moves SP in either of two arms, and takes the second.
keeps_sp_in_arms:
	.cfi_startproc
	mov %rsp, %r10
	test %r10, %r10
	jnz 1f
	sub $64, %rsp
	mov %r10, %rsp
	ret
1:	sub $264, %rsp
	lea small_frame(%rip), %rax
	mov %rax, (%rsp)
	movq $0, (%rsp)
	mov %r10, %rsp
	ret
	.cfi_endproc

calls_second_entry:
	.cfi_startproc
	mov %rsp, %r10
	call second_entry
	ret
	.cfi_endproc

// A return address for an old frame of `bytes`.
.macro return_site name, callee, bytes
	.cfi_startproc
	.cfi_def_cfa_offset \bytes
	call \callee
\name:	ud2
	.cfi_endproc
.endm

// A caller, and the start of its callee, which takes `bytes` as alloca does and clears them.
.macro begin_alloca name, bytes
\name:
	.cfi_startproc
	sub $8, %rsp
	.cfi_def_cfa_offset 16
	call \name\()_callee
	add $8, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
\name\()_callee:
	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov $\bytes, %ecx
	lea -\bytes(%rbp), %rdi
	xor %eax, %eax
	rep stosb
	mov $\bytes, %eax
	sub %rax, %rsp
.endm

.macro end_alloca
	nop
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
	.cfi_endproc
.endm

// Leaves a frame link at `offset` from FP.
.macro old_link offset, return_address
	mov (%rbp), %rax
	mov %rax, \offset(%rbp)
	lea \return_address(%rip), %rax
	mov %rax, \offset+8(%rbp)
.endm

	return_site small_frame, *%rax, 16
	return_site frame_of_48, *%rax, 48
	return_site frame_of_64, *%rax, 64
	return_site dead_end, many_old_links_callee, 8

// Two old frames lead to the root, and the outer one covers the true link.
.macro two_old_frames name, bytes
	begin_alloca \name, \bytes
	old_link -48, frame_of_64
	old_link -64, small_frame
	end_alloca
.endm

	two_old_frames old_frames_inside, 80
	two_old_frames old_frames_at_sp, 64

// More and more false links use up the walk's trials, before one that covers the true link.
	begin_alloca many_old_links, 720
	old_link -32, frame_of_48
	.set offset, -64
	.rept 40
	old_link offset, dead_end
	.set offset, offset - 16
	.endr
	end_alloca

	.globl main
main:
	.cfi_startproc
	sub $8, %rsp
	.cfi_def_cfa_offset 16
	mov $12, %edi // SIGUSR2 starts the stepping.
	call raise@PLT
	call keeps_sp
	call keeps_sp_in_arms
	call calls_second_entry
	call old_frames_inside
	call old_frames_at_sp
	call many_old_links
	xor %edi, %edi
	call _exit@PLT
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
