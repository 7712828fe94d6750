package second

type Service struct{ Ports []RenamedPort }

type RenamedPort struct{ Number string }

type Backend interface {
	Open()
	Close()
}
