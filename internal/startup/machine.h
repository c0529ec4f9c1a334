// What start_linux.s needs of a processor, under the same names on each.
//
// A0 to A5 are a system call's arguments, and RES is its result. Those and TMP are lost
// in one, and the other four registers are not. Comparisons are signed.

#ifdef GOARCH_amd64

#define A0    DI
#define A1    SI
#define A2    DX
#define A3    R10
#define A4    R8
#define A5    R9
#define RES   AX
#define TMP   CX
#define FD    BX
#define BASE  R12
#define SEG   R13
#define END   R14
#define STACK SP

#define MOV    MOVQ
#define LOAD16 MOVWQZX
#define LOAD32 MOVLQZX
#define ADD    ADDQ
#define SUB    SUBQ
#define MUL    IMULQ
#define AND    ANDQ

#define IF_EQ(a, b, label) CMPQ a, b; JEQ label
#define IF_NE(a, b, label) CMPQ a, b; JNE label
#define IF_LT(a, b, label) CMPQ a, b; JLT label
#define IF_GT(a, b, label) CMPQ a, b; JGT label
#define JUMP_TO(register)  JMP register
#define SYS(number)        MOVQ $number, AX; SYSCALL

#define SYS_openat  257
#define SYS_pread64 17
#define SYS_mmap    9
#define SYS_close   3

#define EM_THIS    62
#define R_RELATIVE 8

#endif

#ifdef GOARCH_arm64

#define A0    R0
#define A1    R1
#define A2    R2
#define A3    R3
#define A4    R4
#define A5    R5
#define RES   R6
#define TMP   R7
#define FD    R19
#define BASE  R20
#define SEG   R21
#define END   R22
#define STACK RSP

#define MOV    MOVD
#define LOAD16 MOVHU
#define LOAD32 MOVWU

#define IF_EQ(a, b, label) CMP b, a; BEQ label
#define IF_NE(a, b, label) CMP b, a; BNE label
#define IF_LT(a, b, label) CMP b, a; BLT label
#define IF_GT(a, b, label) CMP b, a; BGT label
#define JUMP_TO(register)  JMP (register)
#define SYS(number)        MOVD $number, R8; SVC; MOVD R0, RES

#define SYS_openat  56
#define SYS_pread64 67
#define SYS_mmap    222
#define SYS_close   57

#define EM_THIS    183
#define R_RELATIVE 1027

#endif
