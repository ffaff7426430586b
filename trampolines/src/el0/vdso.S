// SPDX-License-Identifier: BSD-3-Clause
// The vDSO: the least shared object in which glibc and Go find versioned symbols.

	.section .vdso.elf, "ax"
	.balign	8
	.global	blindfold_vdso
blindfold_vdso:
.Lelf:
	.ascii	"\177ELF"
	.byte	2, 1, 1, 0			// 64 bits, little-endian, version 1, System V
	.quad	0
	.short	3, 183				// ET_DYN, EM_AARCH64
	.long	1				// Version
	.quad	0, .Lheaders - .Lelf, 0		// Entry, program headers, section headers
	.long	0				// Flags
	.short	64, 56, 2, 64, 0, 0		// Sizes and counts of the headers

.Lheaders:
	.long	1, 5				// PT_LOAD, readable and executable
	.quad	0, 0, 0, 4096, 4096, 4096
	.long	2, 4				// PT_DYNAMIC, readable
	.quad	.Ldynamic - .Lelf, .Ldynamic - .Lelf, .Ldynamic - .Lelf
	.quad	.Lsymbols - .Ldynamic, .Lsymbols - .Ldynamic, 8

.Ldynamic:
	.quad	4, .Lhash - .Lelf		// DT_HASH
	.quad	5, .Lstrings - .Lelf		// DT_STRTAB
	.quad	6, .Lsymbols - .Lelf		// DT_SYMTAB
	.quad	10, .Lstrings_end - .Lstrings	// DT_STRSZ
	.quad	11, 24				// DT_SYMENT
	.quad	14, .Lsoname - .Lstrings	// DT_SONAME
	.quad	0x6ffffff0, .Lversions - .Lelf	// DT_VERSYM
	.quad	0x6ffffffc, .Ldefinitions - .Lelf // DT_VERDEF
	.quad	0x6ffffffd, 2			// DT_VERDEFNUM
	.quad	0, 0

.Lsymbols:
	.zero	24
	.irp	name, clock_gettime, gettimeofday, clock_getres, rt_sigreturn
	.long	.Lname_\name - .Lstrings
	.byte	0x12, 0				// A global function
	.short	1				// Any section, for it to count as defined
	.quad	.Lcode_\name - .Lelf, 0
	.endr

.Lhash:
	.long	1, 5				// One bucket, five symbols
	.long	1				// The bucket starts at symbol 1...
	.long	0, 2, 3, 4, 0			// ...and chains them all.

	.macro	version flags, index, hash, name, next
	.short	1, \flags, \index, 1
	.long	\hash, 20, \next
	.long	\name - .Lstrings, 0
	.endm
.Ldefinitions:
	version	1, 1, 0x0deebfa1, .Lsoname, 28	// The file itself, with its name's ELF hash
	version	0, 2, 0x075fcb89, .Lversion, 0
.Lversions:
	.short	0, 2, 2, 2, 2

.Lstrings:
	.byte	0
.Lsoname:
	.asciz	"linux-vdso.so.1"
.Lversion:
	.asciz	"LINUX_2.6.39"
	.irp	name, clock_gettime, gettimeofday, clock_getres, rt_sigreturn
.Lname_\name:
	.ascii	"__kernel_"
	.asciz	"\name"
	.endr
.Lstrings_end:

	.balign	4, 0
.Lcode_clock_gettime:
	b	{clock_gettime}
.Lcode_gettimeofday:
	b	{gettimeofday}
.Lcode_clock_getres:
	b	{clock_getres}

// Unwinders look up the instruction before a return address, and know a signal frame by the two
// that follow.
	nop
	.global	blindfold_signal_return
blindfold_signal_return:
.Lcode_rt_sigreturn:
	mov	x8, #{RT_SIGRETURN}
	svc	#0
