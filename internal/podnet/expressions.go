package podnet

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// rule is a list of matches and statements, or a part of one.
type rule []expr.Any

func when(parts ...rule) rule { return slices.Concat(parts...) }

// field is something of a packet that can be loaded into a register.
type field struct {
	// words is its length in 32-bit registers.
	words uint32
	load  func(register uint32) expr.Any
}

func header(base expr.PayloadBase, offset, length uint32) field {
	return field{1, func(register uint32) expr.Any {
		return &expr.Payload{DestRegister: register, Base: base, Offset: offset, Len: length}
	}}
}

func meta(key expr.MetaKey, words uint32) field {
	return field{words, func(register uint32) expr.Any { return &expr.Meta{Key: key, Register: register} }}
}

func conntrack(key expr.CtKey) field {
	return field{1, func(register uint32) expr.Any { return &expr.Ct{Key: key, Register: register} }}
}

func addressType(ofSource bool) field {
	return field{1, func(register uint32) expr.Any {
		return &expr.Fib{Register: register, ResultADDRTYPE: true, FlagSADDR: ofSource, FlagDADDR: !ofSource}
	}}
}

var (
	source, destination = header(expr.PayloadBaseNetworkHeader, 12, 4), header(expr.PayloadBaseNetworkHeader, 16, 4)
	port, tcpFlags      = header(expr.PayloadBaseTransportHeader, 2, 2), header(expr.PayloadBaseTransportHeader, 13, 1)
	protocol            = meta(expr.MetaKeyL4PROTO, 1)
	inLink, outLink     = meta(expr.MetaKeyIIFNAME, 4), meta(expr.MetaKeyOIFNAME, 4)
	state, status       = conntrack(expr.CtKeySTATE), conntrack(expr.CtKeySTATUS)
)

// statusDNAT is IPS_DST_NAT.
const statusDNAT = 1 << 5

var (
	known       = state.hasBit(expr.CtStateBitESTABLISHED | expr.CtStateBitRELATED)
	invalid     = state.hasBit(expr.CtStateBitINVALID)
	translated  = status.hasBit(statusDNAT)
	toHost      = addressType(false).is(native(unix.RTN_LOCAL))
	notFromHost = addressType(true).isNot(native(unix.RTN_LOCAL))

	accept, drop, back = verdict(expr.VerdictAccept, ""), verdict(expr.VerdictDrop, ""), verdict(expr.VerdictReturn, "")
)

func (f field) compare(op expr.CmpOp, value []byte) rule {
	return rule{f.load(1), &expr.Cmp{Op: op, Register: 1, Data: value}}
}

// is compares as many bytes as value has, so it also tests for a prefix.
func (f field) is(value []byte) rule    { return f.compare(expr.CmpOpEq, value) }
func (f field) isNot(value []byte) rule { return f.compare(expr.CmpOpNeq, value) }

func (f field) masked(mask []byte, op expr.CmpOp, value []byte) rule {
	return rule{
		f.load(1), &expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: uint32(len(mask)), Mask: mask, Xor: make([]byte, len(mask))},
		&expr.Cmp{Op: op, Register: 1, Data: value},
	}
}

func (f field) hasBit(bits uint32) rule { return f.masked(native(bits), expr.CmpOpNeq, native(0)) }

func (f field) isLoopback() rule {
	return f.masked([]byte{0xff, 0, 0, 0}, expr.CmpOpEq, []byte{127, 0, 0, 0})
}

func (f field) in(set string) rule    { return lookUp(&expr.Lookup{SetName: set}, f) }
func (f field) notIn(set string) rule { return lookUp(&expr.Lookup{SetName: set, Invert: true}, f) }

func allIn(set string, fields ...field) rule { return lookUp(&expr.Lookup{SetName: set}, fields...) }

// dispatch takes the verdict that a map has for the fields, if it has one.
func dispatch(verdicts string, fields ...field) rule {
	return lookUp(&expr.Lookup{SetName: verdicts, IsDestRegSet: true}, fields...)
}

func lookUp(lookup *expr.Lookup, fields ...field) (loads rule) {
	register := uint32(unix.NFT_REG32_00)
	for _, f := range fields {
		loads, register = append(loads, f.load(register)), register+f.words
	}
	lookup.SourceRegister = unix.NFT_REG32_00
	return append(loads, lookup)
}

func verdict(kind expr.VerdictKind, chain string) rule {
	return rule{&expr.Verdict{Kind: kind, Chain: chain}}
}

func goTo(chain string) rule { return verdict(expr.VerdictGoto, chain) }

// setMark adds a bit to the packet's mark.
func setMark(bit uint32) rule {
	return rule{
		&expr.Meta{Key: expr.MetaKeyMARK, Register: 1},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: native(^bit), Xor: native(bit)},
		&expr.Meta{Key: expr.MetaKeyMARK, SourceRegister: true, Register: 1},
	}
}

// sendTo keeps the port if the endpoint's is zero.
func sendTo(endpoint netip.AddrPort) rule {
	nat := &expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: 1}
	loads := rule{&expr.Immediate{Register: 1, Data: endpoint.Addr().AsSlice()}}
	if endpoint.Port() != 0 {
		loads, nat.RegProtoMin = append(loads, &expr.Immediate{Register: 2, Data: bigEndian(endpoint.Port())}), 2
	}
	return append(loads, nat)
}

// sendAs takes what loads the new source into the first register.
func sendAs(load expr.Any) rule {
	return rule{load, &expr.NAT{Type: expr.NATTypeSourceNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: 1}}
}

// oneIn matches every nth connection. Rules with n counting down to 1 take turns.
func oneIn(n int) rule {
	if n == 1 {
		return nil
	}
	return rule{&expr.Numgen{Register: 1, Type: unix.NFT_NG_INCREMENTAL, Modulus: uint32(n)}, &expr.Cmp{Register: 1, Data: native(0)}}
}

func protocolNumber(name corev1.Protocol) []byte {
	switch name {
	case corev1.ProtocolUDP:
		return []byte{unix.IPPROTO_UDP}
	case corev1.ProtocolSCTP:
		return []byte{unix.IPPROTO_SCTP}
	}
	return []byte{unix.IPPROTO_TCP}
}

func linkKey(name string) []byte {
	return append([]byte(name), make([]byte, unix.IFNAMSIZ-len(name))...)
}

// joined is the key for several fields, each of which fills its registers.
func joined(values ...[]byte) (key []byte) {
	for _, value := range values {
		key = append(append(key, value...), make([]byte, -len(value)&3)...)
	}
	return key
}

func native(n uint32) []byte    { return binary.NativeEndian.AppendUint32(nil, n) }
func bigEndian(n uint16) []byte { return binary.BigEndian.AppendUint16(nil, n) }
