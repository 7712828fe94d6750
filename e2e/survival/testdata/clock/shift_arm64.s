#include "textflag.h"

// Called as C would: the clock in R0, which is 0 for the wall clock, and the timespec in R1.
TEXT gettime<>(SB), NOSPLIT|NOFRAME, $0
	MOVW R0, R2
	MOVD $113, R8 // clock_gettime
	SVC
	CBNZ R2, done
	MOVD $·clockShift(SB), R2
	MOVD (R2), R2
	MOVD (R2), R2
	MOVD (R1), R3
	ADD  R2, R3
	MOVD R3, (R1)

done:
	RET

TEXT ·shiftClock(SB), NOSPLIT, $0-0
	MOVD $gettime<>(SB), R0
	MOVD R0, runtime·vdsoClockgettimeSym(SB)
	RET
