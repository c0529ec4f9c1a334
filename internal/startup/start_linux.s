//go:build !cgo && !nocuda && !android && (amd64 || arm64)

#include "go_asm.h"
#include "textflag.h"
#include "machine.h"

#define PLAN(field) ·plan+field(SB)
#define HOOK(i, name) DATA ·plan+(Plan_Hooks+8*i)(SB)/8, $name(SB)

DATA PLAN(Plan_Magic)/16, $"cuevent start 1"
DATA PLAN(Plan_Self)/8, $·plan(SB)
DATA PLAN(Plan_Start)/8, $start<>(SB)

// Each of these is nil in a program without C, and purego sets it.
HOOK(0, _cgo_init)
HOOK(1, _cgo_thread_start)
HOOK(2, _cgo_notify_runtime_init_done)
HOOK(3, _cgo_pthread_key_created)
HOOK(4, _cgo_bindm)
HOOK(5, runtime·_cgo_setenv)
HOOK(6, runtime·_cgo_unsetenv)
HOOK(7, syscall·cgo_libc_setegid)
HOOK(8, syscall·cgo_libc_seteuid)
HOOK(9, syscall·cgo_libc_setgid)
HOOK(10, syscall·cgo_libc_setgroups)
HOOK(11, syscall·cgo_libc_setregid)
HOOK(12, syscall·cgo_libc_setresgid)
HOOK(13, syscall·cgo_libc_setresuid)
HOOK(14, syscall·cgo_libc_setreuid)
HOOK(15, syscall·cgo_libc_setuid)
GLOBL ·plan(SB), NOPTR, $Plan__size

// Two buffers: one for the loader's ELF header and program headers, and one for its dynamic section, which is
// followed by a 0 so that a search of it always ends.
#define ROOM 1024
GLOBL headers<>(SB), NOPTR, $ROOM
GLOBL dynamic<>(SB), NOPTR, $(ROOM+8)

// Offsets in an ELF header and in a program header, and the sizes of the two.
#define e_type   16
#define e_entry  24
#define e_phoff  32
#define e_phnum  56
#define EHDR     64
#define p_flags  4
#define p_offset 8
#define p_vaddr  16
#define p_filesz 32
#define p_memsz  40
#define p_align  48
#define PHDR     56

// CHECKED makes a system call, and gives up on glibc if it fails.
#define CHECKED(number) SYS(number); IF_LT(RES, $0, failed)

// BIAS sets a register to how far the kernel has moved the program from the file's addresses.
#define BIAS(register) MOV $·plan(SB), register; MOV PLAN(Plan_Self), TMP; SUB TMP, register

// start is entered from the kernel. It leaves the stack pointer alone, and ends with a jump to
// glibc's loader or to the runtime, neither of which can tell that it ran.
TEXT start<>(SB), NOSPLIT|NOFRAME, $0
	// Open the loader, and check that it is a shared object for this processor.
	MOV	$-100, A0 // AT_FDCWD
	MOV	$PLAN(Plan_Loader), A1
	MOV	$0x80800, A2 // O_RDONLY | O_NONBLOCK | O_CLOEXEC
	SYS(SYS_openat)
	MOV	RES, FD
	IF_LT(RES, $0, failed)
	MOV	$headers<>(SB), SEG
	MOV	FD, A0
	MOV	SEG, A1
	MOV	$ROOM, A2
	MOV	$0, A3
	CHECKED(SYS_pread64)
	LOAD32	(SEG), TMP
	IF_NE(TMP, $0x464c457f, wrongLoader) // "\x7fELF"
	LOAD32	e_type(SEG), TMP
	IF_NE(TMP, $(EM_THIS<<16|3), wrongLoader) // and e_machine; ET_DYN
	MOV	e_phoff(SEG), TMP
	IF_NE(TMP, $EHDR, wrongLoader)
	LOAD16	e_phnum(SEG), END
	MOV	$PHDR, TMP
	MUL	TMP, END
	IF_GT(END, $(ROOM-EHDR), wrongLoader)
	ADD	$EHDR, SEG
	ADD	SEG, END

	// Find the loader's size in memory, which BASE holds for now, and read its dynamic section.
	MOV	$0, BASE
scan:
	IF_EQ(SEG, END, identify)
	LOAD32	(SEG), TMP
	IF_NE(TMP, $1, notload) // PT_LOAD; they are in order of address
	MOV	p_vaddr(SEG), BASE
	MOV	p_memsz(SEG), A0
	ADD	A0, BASE
notload:
	IF_NE(TMP, $2, scanned) // PT_DYNAMIC
	MOV	FD, A0
	MOV	$dynamic<>(SB), A1
	MOV	$ROOM, A2
	MOV	p_offset(SEG), A3
	CHECKED(SYS_pread64)
scanned:
	ADD	$PHDR, SEG
	JMP	scan

	// Only glibc's loader defines symbol versions, so look for those. The substitutes that some systems put at
	// this path must not be run: they would start the program again, give it a C library that cannot load CUDA, or
	// print a message and exit.
identify:
	MOV	$dynamic<>(SB), SEG
tag:
	MOV	(SEG), TMP
	ADD	$16, SEG
	IF_EQ(TMP, $0, wrongLoader)
	IF_NE(TMP, $0x6ffffffc, tag) // DT_VERDEF

	// Map the loader's segments over zeroed memory. A writable one is read into it instead,
	// which leaves its end zeroed, and shows whether the file is cut short.
	MOV	$0, A0
	MOV	BASE, A1
	MOV	$3, A2    // PROT_READ | PROT_WRITE
	MOV	$0x22, A3 // MAP_PRIVATE | MAP_ANONYMOUS
	MOV	$-1, A4
	MOV	$0, A5
	CHECKED(SYS_mmap)
	MOV	RES, BASE
	MOV	$headers<>+EHDR(SB), SEG
segment:
	IF_EQ(SEG, END, mapped)
	LOAD32	(SEG), TMP
	IF_NE(TMP, $1, next) // PT_LOAD
	LOAD32	p_flags(SEG), TMP
	IF_EQ(TMP, $6, writable) // PF_R | PF_W
	MOV	$1, A2 // PROT_READ
	IF_EQ(TMP, $4, place) // PF_R
	MOV	$5, A2 // PROT_READ | PROT_EXEC
place:
	MOV	p_vaddr(SEG), A0
	MOV	p_filesz(SEG), A1
	MOV	p_offset(SEG), A5
	MOV	p_align(SEG), TMP // a multiple of any page size that the loader supports
	SUB	$1, TMP
	AND	A0, TMP
	SUB	TMP, A0
	ADD	TMP, A1
	SUB	TMP, A5
	ADD	BASE, A0
	MOV	$0x12, A3 // MAP_PRIVATE | MAP_FIXED
	MOV	FD, A4
	CHECKED(SYS_mmap)
	JMP	next
writable:
	MOV	FD, A0
	MOV	p_vaddr(SEG), A1
	ADD	BASE, A1
	MOV	p_filesz(SEG), A2
	MOV	p_offset(SEG), A3
	CHECKED(SYS_pread64)
	MOV	p_filesz(SEG), TMP
	IF_NE(RES, TMP, wrongLoader)
next:
	ADD	$PHDR, SEG
	JMP	segment

	// Make the auxiliary vector describe the program as it was linked. It comes after argc,
	// the arguments, 0, the environment and 0.
mapped:
	MOV	FD, A0
	SYS(SYS_close)
	BIAS(A1)
	MOV	PLAN(Plan_Entry), TMP
	ADD	TMP, A1
	MOV	STACK, SEG
arguments:
	ADD	$8, SEG
	MOV	(SEG), TMP
	IF_NE(TMP, $0, arguments)
environment:
	ADD	$8, SEG
	MOV	(SEG), TMP
	IF_NE(TMP, $0, environment)
	SUB	$8, SEG
auxiliary:
	ADD	$16, SEG
	MOV	(SEG), TMP
	MOV	$PLAN(Plan_Headers), A0
	IF_EQ(TMP, $3, replace) // AT_PHDR
	MOV	PLAN(Plan_HeaderCount), A0
	IF_EQ(TMP, $5, replace) // AT_PHNUM
	MOV	BASE, A0
	IF_EQ(TMP, $7, replace) // AT_BASE
	MOV	A1, A0
	IF_EQ(TMP, $9, replace) // AT_ENTRY
	IF_NE(TMP, $0, auxiliary)
	MOV	headers<>+e_entry(SB), RES
	ADD	BASE, RES
	JUMP_TO(RES)
replace:
	MOV	A0, 8(SEG)
	JMP	auxiliary

	// There is no glibc. RES holds the reason as a negative errno, which goes into the plan for WhyNoGlibc. If the
	// open itself failed, FD is negative and closing it does nothing.
wrongLoader:
	MOV	$-const_notGlibc, RES
failed:
	MOV	$0, TMP
	SUB	RES, TMP
	MOV	TMP, PLAN(Plan_Errno)
	MOV	FD, A0
	SYS(SYS_close)

	// Relocate the program, as the loader would have. An entry is an address, a type and a value.
	BIAS(BASE)
	MOV	PLAN(Plan_Relocs), SEG
	MOV	PLAN(Plan_RelocsEnd), END
	ADD	BASE, SEG
	ADD	BASE, END
relocate:
	IF_EQ(SEG, END, relocated)
	MOV	(SEG), A0
	MOV	8(SEG), TMP
	MOV	16(SEG), A1
	ADD	$24, SEG
	IF_NE(TMP, $R_RELATIVE, relocate) // the others refer to C
	ADD	BASE, A0
	ADD	BASE, A1
	MOV	A1, (A0)
	JMP	relocate

	// Turn the hooks off, which leaves the runtime of a program that never imported purego.
relocated:
	MOV	$runtime·iscgo(SB), A0
	MOVB	$0, (A0)
	MOV	$PLAN(Plan_Hooks), SEG
	MOV	(SEG), A0
hook:
	MOV	$0, (A0)
	ADD	$8, SEG
	MOV	(SEG), A0
	IF_NE(A0, $0, hook)
	MOV	PLAN(Plan_Entry), RES
	ADD	BASE, RES
	JUMP_TO(RES)
