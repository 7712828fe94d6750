package sandboximage

import (
	"debug/elf"
	"encoding/binary"
	"slices"
)

// Both programs do the same, and touch no memory but a few words of stack:
//
//	rt_sigaction(SIGCHLD, {SIG_IGN}, NULL, 8)    // the kernel then reaps every child
//	rt_sigprocmask(SIG_BLOCK, &stop, NULL, 8)    // PID 1 loses signals unless blocked or handled
//	do r = rt_sigtimedwait(&stop, NULL, NULL, 8) // stop is {SIGINT, SIGTERM}
//	while (r == -EINTR)                          // after a freeze or a SIGSTOP
//	exit_group(r < 0)
var programs = map[string]program{
	"amd64": {elf.EM_X86_64, amd64Code},
	"arm64": {elf.EM_AARCH64, arm64Code},
}

type program struct {
	machine elf.Machine
	code    func() []byte
}

func amd64Code() []byte {
	return slices.Concat([][]byte{
		{0x31, 0xd2},             // xor  edx, edx      third argument of every call
		{0x41, 0xba, 8, 0, 0, 0}, // mov  r10d, 8       fourth: the size of a signal set

		{0x52},              // push rdx           sa_mask
		{0x52},              // push rdx           sa_restorer
		{0x52},              // push rdx           sa_flags
		{0x6a, 1},           // push 1             sa_handler: SIG_IGN
		{0xbf, 17, 0, 0, 0}, // mov  edi, 17       SIGCHLD
		{0x48, 0x89, 0xe6},  // mov  rsi, rsp
		{0xb8, 13, 0, 0, 0}, // mov  eax, 13       rt_sigaction
		{0x0f, 0x05},        // syscall

		{0x68, 0x02, 0x40, 0, 0}, // push 0x4002        stop
		{0x31, 0xff},             // xor  edi, edi      SIG_BLOCK
		{0x48, 0x89, 0xe6},       // mov  rsi, rsp
		{0xb8, 14, 0, 0, 0},      // mov  eax, 14       rt_sigprocmask
		{0x0f, 0x05},             // syscall

		{0x48, 0x89, 0xe7},   // mov  rdi, rsp
		{0x31, 0xf6},         // xor  esi, esi
		{0xb8, 128, 0, 0, 0}, // mov  eax, 128      wait: rt_sigtimedwait
		{0x0f, 0x05},         // syscall
		{0x83, 0xf8, 0xfc},   // cmp  eax, -4       EINTR
		{0x74, 0xf4},         // je   wait

		{0xc1, 0xe8, 31},     // shr  eax, 31
		{0x89, 0xc7},         // mov  edi, eax
		{0xb8, 231, 0, 0, 0}, // mov  eax, 231      exit_group
		{0x0f, 0x05},         // syscall
	}...)
}

func arm64Code() []byte {
	var code []byte
	for _, instruction := range []uint32{
		0xd2800002, // mov  x2, #0                 third argument of every call
		0xd2800103, // mov  x3, #8                 fourth: the size of a signal set

		0xa9bf7fff, // stp  xzr, xzr, [sp, #-16]!  sa_restorer, sa_mask
		0xd2800024, // mov  x4, #1                 SIG_IGN
		0xa9bf7fe4, // stp  x4, xzr, [sp, #-16]!   sa_handler, sa_flags
		0xd2800220, // mov  x0, #17                SIGCHLD
		0x910003e1, // mov  x1, sp
		0xd28010c8, // mov  x8, #134               rt_sigaction
		0xd4000001, // svc  #0

		0xd2880044, // mov  x4, #0x4002
		0xa9bf7fe4, // stp  x4, xzr, [sp, #-16]!   stop
		0xd2800000, // mov  x0, #0                 SIG_BLOCK
		0x910003e1, // mov  x1, sp
		0xd28010e8, // mov  x8, #135               rt_sigprocmask
		0xd4000001, // svc  #0

		0xd2800001, // mov  x1, #0
		0xd2801128, // mov  x8, #137               rt_sigtimedwait
		0x910003e0, // mov  x0, sp                 wait:
		0xd4000001, // svc  #0
		0xb100101f, // cmn  x0, #4                 EINTR
		0x54ffffa0, // b.eq wait

		0xd37ffc00, // lsr  x0, x0, #63
		0xd2800bc8, // mov  x8, #94                exit_group
		0xd4000001, // svc  #0
	} {
		code = binary.LittleEndian.AppendUint32(code, instruction)
	}
	return code
}

const (
	loadAddress = 0x400000
	// largestPage is the largest page size of an arm64 kernel.
	largestPage = 64 << 10
)

// executable wraps the code in a static ELF file that is mapped whole.
func (p program) executable() ([]byte, error) {
	var headers struct {
		File        elf.Header64
		Text, Stack elf.Prog64
	}
	code := p.code()
	codeOffset := uint64(binary.Size(headers))
	size := codeOffset + uint64(len(code))

	headers.File = elf.Header64{
		Ident: [elf.EI_NIDENT]byte{
			0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT),
		},
		Type:      uint16(elf.ET_EXEC),
		Machine:   uint16(p.machine),
		Version:   uint32(elf.EV_CURRENT),
		Entry:     loadAddress + codeOffset,
		Ehsize:    uint16(binary.Size(headers.File)),
		Phoff:     uint64(binary.Size(headers.File)),
		Phentsize: uint16(binary.Size(headers.Text)),
		Phnum:     2,
	}
	headers.Text = elf.Prog64{
		Type:   uint32(elf.PT_LOAD),
		Flags:  uint32(elf.PF_R | elf.PF_X),
		Vaddr:  loadAddress,
		Paddr:  loadAddress,
		Filesz: size,
		Memsz:  size,
		Align:  largestPage,
	}
	// Without this header, some kernels make the stack executable.
	headers.Stack = elf.Prog64{Type: uint32(elf.PT_GNU_STACK), Flags: uint32(elf.PF_R | elf.PF_W)}

	file, err := binary.Append(nil, binary.LittleEndian, headers)
	return append(file, code...), err
}
