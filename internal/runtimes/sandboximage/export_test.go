package sandboximage

// For the tests that use testkit: it imports this package, so they stand outside.

var ArchiveOf = archiveOf

func Must[T any](value T, err error) T { return must(value, err) }

func Executable(arch string) ([]byte, error) { return programs[arch].executable() }
