package etcdserver

import (
	"slices"
	"strings"
	"time"

	"github.com/golang/glog"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"podagent/internal/common/safetext"
)

// idleWarnings come with a healthy start. Two are about parts of etcd that are not in use,
// and the last is from a check that runs before a new database's first commit, and again later.
var idleWarnings = []string{"Running http and grpc server on single port", "simple token is not cryptographically signed", "missing term information"}

// newLogger passes etcd's warnings and errors to glog.
func newLogger(dir string) *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message", ConsoleSeparator: " ", EncodeDuration: zapcore.StringDurationEncoder})
	core := zapcore.NewCore(encoder, glogWriter{}, zapcore.WarnLevel)
	// A slow disk gives a warning for every request, so repeats are thinned out.
	return zap.New(zapcore.NewSamplerWithOptions(core, 10*time.Second, 3, 0), zap.WithFatalHook(exit{dir}), zap.WithPanicHook(exit{dir}))
}

// exit ends the program with status 1 and advice, where etcd would panic on a goroutine of its own.
type exit struct{ dir string }

func (e exit) OnWrite(entry *zapcore.CheckedEntry, _ []zapcore.Field) {
	glog.Exitf("The embedded etcd cannot go on: %s; check that the disk of %q has room, and if its files are damaged, restore them from a backup", safetext.Line(entry.Message), e.dir)
}

type glogWriter struct{}

func (glogWriter) Write(entry []byte) (int, error) {
	line := strings.TrimSpace(string(entry))
	if !slices.ContainsFunc(idleWarnings, func(idle string) bool { return strings.Contains(line, idle) }) {
		glog.Warningf("etcd: %s", safetext.Line(line))
	}
	return len(entry), nil
}

func (glogWriter) Sync() error {
	glog.Flush()
	return nil
}
