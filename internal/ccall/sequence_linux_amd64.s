//go:build !nocuda && !purego && !android

#include "textflag.h"
#include "go_asm.h"

GLOBL ·sequenceAddress(SB), NOPTR|RODATA, $8
DATA ·sequenceAddress(SB)/8, $sequence<>(SB)
GLOBL ·plainAddress(SB), NOPTR|RODATA, $8
DATA ·plainAddress(SB)/8, $plain<>(SB)

// int plain(uintptr call[3]) { return call[0](call[1], call[2]); }
TEXT plain<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ 0(DI), AX
	MOVQ 16(DI), SI
	MOVQ 8(DI), DI
	JMP  AX

// void sequence(Frame *f), by the System V convention. See Frame.runInSteps.
TEXT sequence<>(SB), NOSPLIT|NOFRAME, $0
	PUSHQ BX // also aligns the stack to 16 bytes
	MOVQ  DI, BX

	MOVQ  Frame_context(BX), DI
	TESTQ DI, DI
	JZ    relax
	MOVQ  Frame_push(BX), AX
	CALL  AX
	TESTL AX, AX
	JZ    relax
	MOVL  AX, Frame_result(BX)
	JMP   done

relax:
	CMPB  Frame_relax(BX), $0
	JEQ   call
	LEAQ  Frame_mode(BX), DI
	MOVQ  Frame_exchange(BX), AX
	CALL  AX
	TESTL AX, AX
	JZ    call
	MOVL  AX, Frame_result(BX)
	JMP   pop

call:
	MOVQ (Frame_args+0)(BX), DI
	MOVQ (Frame_args+8)(BX), SI
	MOVQ (Frame_args+16)(BX), DX
	MOVQ (Frame_args+24)(BX), CX
	MOVQ Frame_fn(BX), AX
	CALL AX
	MOVL AX, Frame_result(BX)

	CMPB Frame_relax(BX), $0
	JEQ  pop
	LEAQ Frame_mode(BX), DI
	MOVQ Frame_exchange(BX), AX
	CALL AX
	MOVL AX, Frame_restore(BX)

pop:
	CMPQ  Frame_context(BX), $0
	JEQ   done
	LEAQ  Frame_popped(BX), DI
	MOVQ  Frame_pop(BX), AX
	CALL  AX
	TESTL AX, AX
	JZ    done
	MOVL  AX, Frame_restore(BX)

done:
	POPQ BX
	RET
