//go:build !nocuda && !purego && !android

#include "textflag.h"
#include "go_asm.h"

GLOBL ·sequenceAddress(SB), NOPTR|RODATA, $8
DATA ·sequenceAddress(SB)/8, $sequence<>(SB)
GLOBL ·vigilAddress(SB), NOPTR|RODATA, $8
DATA ·vigilAddress(SB)/8, $vigil<>(SB)

// Its variables, on the thread's own stack.
#define ARG0 0(SP)
#define ARG1 8(SP)
#define ARG2 16(SP)
#define ARG3 24(SP)
#define SCRATCH 32(SP)
#define OUT 40(SP)
#define RESULT 48(SP)
#define PUSHED 56(SP)

// UNDO calls AX with SCRATCH. Its failure replaces a result that is success or "not ready".
#define UNDO(failure, next) \
	LEAQ  SCRATCH, DI \
	CALL  AX \
	TESTL AX, AX \
	JZ    next \
	CMPL  RESULT, $0 \
	JEQ   failure \
	CMPL  RESULT, $const_notReady \
	JNE   next \
failure: \
	MOVL  AX, RESULT

// Outcome sequence(request *r), by the System V convention. See Frame.inSteps.
TEXT sequence<>(SB), NOSPLIT|NOFRAME, $0
	PUSHQ BX // also aligns the stack to 16 bytes
	ADJSP $64
	MOVQ  request_f(DI), BX
	MOVQ  request_a0(DI), AX
	MOVQ  AX, ARG0
	MOVQ  request_a1(DI), AX
	MOVQ  AX, ARG1
	MOVQ  request_a2(DI), AX
	MOVQ  AX, ARG2
	MOVQ  request_a3(DI), AX
	MOVQ  AX, ARG3
	MOVL  $0, OUT

	MOVQ  Func_GetID(BX), AX
	TESTQ AX, AX
	JZ    push
	MOVQ  Func_Context(BX), DI
	LEAQ  SCRATCH, SI
	CALL  AX
	TESTL AX, AX
	JNZ   fail
	MOVQ  SCRATCH, CX
	MOVL  $const_contextReplaced, AX
	CMPQ  CX, Func_ID(BX)
	JNE   fail

push:
	MOVL  $0, PUSHED
	MOVQ  Func_Caller(BX), CX
	MOVL  Caller_needs(CX), AX
	ORL   Func_How(BX), AX
	TESTL $const_Current, AX
	JZ    relax
	MOVQ  Func_Context(BX), DI
	TESTQ DI, DI
	JZ    relax
	MOVQ  Caller_Push(CX), AX
	CALL  AX
	TESTL AX, AX
	JNZ   fail
	MOVL  $1, PUSHED

relax:
	TESTL $const_Relaxed, Func_How(BX)
	JZ    call
	MOVL  $const_relaxedMode, SCRATCH
	LEAQ  SCRATCH, DI
	MOVQ  Func_Caller(BX), AX
	MOVQ  Caller_Exchange(AX), AX
	CALL  AX
	MOVL  AX, RESULT
	TESTL AX, AX
	JNZ   pop

call:
	MOVQ    ARG0, DI
	MOVQ    ARG1, SI
	MOVQ    ARG2, DX
	MOVQ    ARG3, CX
	LEAQ    OUT, AX
	TESTL   $const_OutFirst, Func_How(BX)
	CMOVQNE AX, DI
	TESTL   $const_OutSecond, Func_How(BX)
	CMOVQNE AX, SI
	MOVQ    Func_Address(BX), AX
	CALL    AX

	TESTL AX, AX
	JNZ   called
	CMPQ  Func_Then(BX), $0
	JEQ   called
	MOVQ  ARG1, DI
	LEAQ  OUT, SI
	MOVQ  Func_Then(BX), AX
	CALL  AX

called:
	MOVL AX, RESULT

	TESTL $const_Relaxed, Func_How(BX)
	JZ    pop
	MOVQ  Func_Caller(BX), AX
	MOVQ  Caller_Exchange(AX), AX
	UNDO(exchangeFailed, pop)

pop:
	CMPL PUSHED, $0
	JEQ  restored
	MOVQ Func_Caller(BX), AX
	MOVQ Caller_Pop(AX), AX
	UNDO(popFailed, restored)

restored:
	MOVL  RESULT, AX
	TESTL AX, AX
	JNZ   fail
	MOVL  OUT, AX
	JMP   done

fail:
	ORL $const_failed, AX

done:
	ADJSP $-64
	POPQ  BX
	RET

// Outcome vigil(Vigil *v), for a function with no out-parameter.
TEXT vigil<>(SB), NOSPLIT|NOFRAME, $0
	PUSHQ BX
	MOVQ  DI, BX

call:
	LEAQ  (Vigil_vigilCall+vigilCall_request)(BX), DI
	CALL  sequence<>(SB)
	TESTL AX, AX
	JNZ   done

	// This returns at once unless the state is rest.
	LEAQ Vigil_state(BX), DI
	MOVL $const_futexWaitPrivate, SI
	MOVL $const_rest, DX
	LEAQ (Vigil_vigilCall+vigilCall_timeout)(BX), R10
	MOVL $const_sysFutex, AX
	SYSCALL

	MOVL $const_again, AX
	MOVL $const_comeBack, CX
	LOCK
	CMPXCHGL CX, Vigil_state(BX)
	JEQ  call
	XORL AX, AX

done:
	POPQ BX
	RET
