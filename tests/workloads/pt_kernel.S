// The code of the scripted kernel in pt/kernel.py. Only functions are global.
	.globl _text, _stext, entry, dispatch, retpoline, work, schedule, stop_trace, start_trace, nmi, take_sample, _etext
	.text
_text:
_stext:
	.fill 16, 1, 0xcc
entry:
	call dispatch
entry_done:
	sysretq

dispatch:
	call retpoline
dispatched:
	jz 1f
	call schedule
scheduled:
	jmp dispatched
1:	ret

retpoline:
	call 1f
speculation:
	pause
	lfence
	jmp speculation
1:	mov %rax, (%rsp)
	ret

work:
	nop
working:
	nop
	ret

schedule:
	call stop_trace
trace_stopped:
	call start_trace
trace_started:
	ret

stop_trace:
	wrmsr
stopping:
	ret

start_trace:
	wrmsr
started:
	ret

nmi:
	call take_sample
nmi_done:
	iretq

take_sample:
	wrmsr
sampling:
	wrmsr
sampled:
	ret
_etext:
	int3
