// A function whose debug data is small, but endless for a reader that follows it blindly.
// With SIBLINGS, each block's next sibling is its own first child. Without, all blocks share one long list of ranges.
	.text
	.globl	_start
	.type	_start, @function
_start:	nop
	hlt
	.size	_start, 2

	.section .debug_abbrev
abbreviations:
	.byte	1, 0x11, 1, 0x11, 0x01, 0x12, 0x0b, 0, 0 // A unit with children, an address and a size.
	.byte	2, 0x0b, 1, 0x01, 0x13, 0, 0             // A block with children and a sibling.
	.byte	3, 0x2e, 0, 0x55, 0x17, 0, 0             // A function with ranges.
	.byte	0

	.section .debug_info
unit:	.long	end - unit - 4
	.short	4
	.long	abbreviations
	.byte	8, 1
	.quad	_start
	.byte	2
#ifdef SIBLINGS
	.rept	100
	.byte	2
	.long	. + 4 - unit
	.endr
#else
	.rept	50000
	.byte	3
	.long	ranges
	.endr
#endif
	.fill	101, 1, 0
end:

	.section .debug_ranges
ranges:	.rept	50000
	.quad	0, 1
	.endr
	.quad	0, 0
