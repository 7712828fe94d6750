package sandboximage

import (
	"bytes"
	"debug/elf"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"
)

func TestExecutablesAreStaticAndLoadWithAnyPageSize(t *testing.T) {
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		file := must(elf.NewFile(bytes.NewReader(must(programs[arch].executable()))))
		if file.Machine != machine || file.Type != elf.ET_EXEC || len(file.Progs) != 2 {
			t.Fatalf("%s: header %+v with %d segments", arch, file.FileHeader, len(file.Progs))
		}
		text, stack := file.Progs[0], file.Progs[1]
		if text.Type != elf.PT_LOAD || text.Flags != elf.PF_R|elf.PF_X || stack.Type != elf.PT_GNU_STACK || stack.Flags&elf.PF_X != 0 {
			t.Errorf("%s: segments %+v and %+v", arch, text.ProgHeader, stack.ProgHeader)
		}
		for _, page := range []uint64{4 << 10, 16 << 10, 64 << 10} {
			if text.Vaddr%page != text.Off%page || text.Align%page != 0 {
				t.Errorf("%s: %+v cannot be mapped with pages of %d bytes", arch, text.ProgHeader, page)
			}
		}
		if mapped := must(io.ReadAll(text.Open())); !bytes.Equal(mapped[file.Entry-text.Vaddr:], programs[arch].code()) {
			t.Errorf("%s: the entry point is not the start of the code", arch)
		}
	}
}

func checkListing(t *testing.T, got []string, want string) {
	t.Helper()
	words := func(listing string) []string { return strings.Fields(strings.ReplaceAll(listing, ";", " ")) }
	if diff := cmp.Diff(words(want), words(strings.Join(got, ";"))); diff != "" {
		t.Errorf("disassembly (-want +got):\n%s", diff)
	}
}

func TestAMD64Disassembly(t *testing.T) {
	var got []string
	for code := amd64Code(); len(code) > 0; {
		instruction := must(x86asm.Decode(code, 64))
		got = append(got, x86asm.IntelSyntax(instruction, 0, nil))
		code = code[instruction.Len:]
	}
	checkListing(t, got, `
		xor edx, edx; mov r10d, 0x8
		push rdx; push rdx; push rdx; push 0x1; mov edi, 0x11; mov rsi, rsp; mov eax, 0xd; syscall
		push 0x4002; xor edi, edi; mov rsi, rsp; mov eax, 0xe; syscall
		mov rdi, rsp; xor esi, esi; mov eax, 0x80; syscall; cmp eax, -0x4; jz .-0xc
		shr eax, 0x1f; mov edi, eax; mov eax, 0xe7; syscall`)
}

func TestARM64Disassembly(t *testing.T) {
	var got []string
	for code := arm64Code(); len(code) > 0; code = code[4:] {
		got = append(got, arm64asm.GNUSyntax(must(arm64asm.Decode(code))))
	}
	checkListing(t, got, `
		mov x2, #0x0; mov x3, #0x8
		stp xzr, xzr, [sp,#-16]!; mov x4, #0x1; stp x4, xzr, [sp,#-16]!; mov x0, #0x11; mov x1, sp; mov x8, #0x86; svc #0x0
		mov x4, #0x4002; stp x4, xzr, [sp,#-16]!; mov x0, #0x0; mov x1, sp; mov x8, #0x87; svc #0x0
		mov x1, #0x0; mov x8, #0x89; mov x0, sp; svc #0x0; cmn x0, #0x4; b.eq .+0xfffffffffffffff4
		lsr x0, x0, #63; mov x8, #0x5e; svc #0x0`)
}
