//go:build !nocuda && !purego && !android

#include "textflag.h"
#include "go_asm.h"

GLOBL ·sequenceAddress(SB), NOPTR|RODATA, $8
DATA ·sequenceAddress(SB)/8, $sequence<>(SB)

// void sequence(Frame *f), by the System V convention. See Frame.runInSteps.
TEXT sequence<>(SB), NOSPLIT|NOFRAME, $0
	PUSHQ BX // also aligns the stack to 16 bytes
	MOVQ  DI, BX

	MOVQ  (Frame_guard+Guard_GetID)(BX), AX
	TESTQ AX, AX
	JZ    push
	MOVQ  (Frame_guard+Guard_Context)(BX), DI
	LEAQ  Frame_id(BX), SI
	CALL  AX
	TESTL AX, AX
	JNZ   refuse
	MOVQ  Frame_id(BX), AX
	CMPQ  AX, (Frame_guard+Guard_ID)(BX)
	JEQ   push
	MOVL  $const_contextReplaced, AX

refuse:
	MOVL AX, Frame_result(BX)
	JMP  done

push:
	MOVQ  Frame_context(BX), DI
	TESTQ DI, DI
	JZ    relax
	MOVQ  Frame_push(BX), AX
	CALL  AX
	TESTL AX, AX
	JNZ   refuse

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

	TESTL AX, AX
	JNZ   called
	CMPQ  (Frame_guard+Guard_Then)(BX), $0
	JEQ   called
	MOVQ  (Frame_args+8)(BX), DI
	LEAQ  Frame_out(BX), SI
	MOVQ  (Frame_guard+Guard_Then)(BX), AX
	CALL  AX

called:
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
