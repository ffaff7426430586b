/* SPDX-License-Identifier: BSD-3-Clause */
/* The trampolines or the runtime as a flat file, which runs at the start of any page. */

PAGE = 4096;

ENTRY(image_entry)
EXTERN(blindfold_vdso blindfold_stub)

SECTIONS
{
	.text 0 : {
		KEEP(*(.vdso.elf))
		*(.vdso.text)
		vdso_end = .;
		*(.text .text.*)
		*(.rodata .rodata.*)
		KEEP(*(.stub))

		/* The Layout of src/layout.rs. */
		LONG(ABSOLUTE(image_entry))
		LONG(ABSOLUTE(blindfold_signal_return))
		LONG(ABSOLUTE(blindfold_stub))
		LONG(ABSOLUTE(blindfold_stub_end))
		LONG((SIZEOF(.bss) + PAGE - 1) / PAGE)
	}
	.bss ALIGN(PAGE) : { *(.bss .bss.*) }
	.data : { *(.data .data.*) }
	.rela.dyn : { *(.rela .rela.*) }

	/DISCARD/ : { *(.eh_frame .comment .note .note.*) }
}

ASSERT(vdso_end <= PAGE, "the vDSO must lie in one page")
ASSERT(SIZEOF(.data) == 0, "the scratch pages start as zeros")
ASSERT(SIZEOF(.rela.dyn) == 0, "nothing applies relocations")
