//go:build !nocuda && !purego && !android

#include "textflag.h"
#include "go_asm.h"

GLOBL ·sequenceAddress(SB), NOPTR|RODATA, $8
DATA ·sequenceAddress(SB)/8, $sequence<>(SB)

// void sequence(Frame *f), by the AAPCS64 convention. See Frame.runInSteps.
TEXT sequence<>(SB), NOSPLIT|NOFRAME, $0
	SUB  $16, RSP
	STP  (R30, R19), (RSP)
	MOVD R0, R19

	MOVD  (Frame_guard+Guard_GetID)(R19), R9
	CBZ   R9, push
	MOVD  (Frame_guard+Guard_Context)(R19), R0
	ADD   $Frame_id, R19, R1
	CALL  (R9)
	CBNZW R0, refuse
	MOVD  Frame_id(R19), R0
	MOVD  (Frame_guard+Guard_ID)(R19), R1
	CMP   R0, R1
	BEQ   push
	MOVD  $const_contextReplaced, R0

refuse:
	MOVW R0, Frame_result(R19)
	B    done

push:
	MOVD Frame_context(R19), R0
	CBZ  R0, relax
	MOVD Frame_push(R19), R9
	CALL (R9)
	CBNZW R0, refuse

relax:
	MOVBU Frame_relax(R19), R9
	CBZ   R9, call
	ADD   $Frame_mode, R19, R0
	MOVD  Frame_exchange(R19), R9
	CALL  (R9)
	CBZW  R0, call
	MOVW  R0, Frame_result(R19)
	B     pop

call:
	LDP  (Frame_args+0)(R19), (R0, R1)
	LDP  (Frame_args+16)(R19), (R2, R3)
	MOVD Frame_fn(R19), R9
	CALL (R9)

	CBNZW R0, called
	MOVD  (Frame_guard+Guard_Then)(R19), R9
	CBZ   R9, called
	MOVD  (Frame_args+8)(R19), R0
	ADD   $Frame_out, R19, R1
	CALL  (R9)

called:
	MOVW R0, Frame_result(R19)

	MOVBU Frame_relax(R19), R9
	CBZ   R9, pop
	ADD   $Frame_mode, R19, R0
	MOVD  Frame_exchange(R19), R9
	CALL  (R9)
	MOVW  R0, Frame_restore(R19)

pop:
	MOVD Frame_context(R19), R9
	CBZ  R9, done
	ADD  $Frame_popped, R19, R0
	MOVD Frame_pop(R19), R9
	CALL (R9)
	CBZW R0, done
	MOVW R0, Frame_restore(R19)

done:
	LDP (RSP), (R30, R19)
	ADD $16, RSP
	RET
