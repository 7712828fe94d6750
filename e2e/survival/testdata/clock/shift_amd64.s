#include "textflag.h"

// Called as C would: the clock in DI, which is 0 for the wall clock, and the timespec in SI.
TEXT gettime<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ  $228, AX // clock_gettime
	SYSCALL
	TESTL DI, DI
	JNE   done
	MOVQ  ·clockShift(SB), CX
	MOVQ  (CX), CX
	ADDQ  CX, (SI)

done:
	RET

TEXT ·shiftClock(SB), NOSPLIT, $0-0
	LEAQ gettime<>(SB), AX
	MOVQ AX, runtime·vdsoClockgettimeSym(SB)
	RET
