package etcdserver

import (
	"slices"
	"strings"
	"time"

	"github.com/golang/glog"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"podagent/internal/safetext"
)

// idleWarnings come at every start, about parts of etcd that are not in use.
var idleWarnings = []string{"Running http and grpc server on single port", "simple token is not cryptographically signed"}

// newLogger passes etcd's warnings and errors to glog. After a fatal one, zap exits with status 1.
func newLogger() *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message", ConsoleSeparator: " ", EncodeDuration: zapcore.StringDurationEncoder})
	core := zapcore.NewCore(encoder, glogWriter{}, zapcore.WarnLevel)
	// A slow disk gives a warning for every request, so repeats are thinned out.
	return zap.New(zapcore.NewSamplerWithOptions(core, 10*time.Second, 3, 0))
}

type glogWriter struct{}

func (glogWriter) Write(entry []byte) (int, error) {
	line := strings.TrimSpace(string(entry))
	if !slices.ContainsFunc(idleWarnings, func(idle string) bool { return strings.HasPrefix(line, idle) }) {
		glog.Warningf("etcd: %s", safetext.Line(line))
	}
	return len(entry), nil
}

func (glogWriter) Sync() error {
	glog.Flush()
	return nil
}
