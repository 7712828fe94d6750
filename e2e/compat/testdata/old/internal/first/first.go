package first

type Service struct {
	Name  string
	Ports []Port
}

type Port struct{ Number int }

type Backend interface{ Open() }

type Unexposed struct{}
